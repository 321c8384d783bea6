/* The TCP and UDP sockets of its network namespace, and more on those of any kind that wait. */
#pragma once

#include "base/units.h"
#include "evidence/peers.h"

/* clang-format off */
#define SOCKET_FIELDS(F) \
    F(TEXT, netid) \
    F(TEXT, state) \
    F(TEXT, local_address) \
    F(GAUGE, local_port) \
    F(TEXT, peer_address) \
    F(GAUGE, peer_port) \
    F(GAUGE, recv_q) \
    F(GAUGE, send_q) \
    F(GAUGE, inode) \
    F(GAUGE, pid) /* of a member that holds it; looked up only after the window */
DEFINE_STRUCT(socket_facts, SOCKET_FIELDS)

/* A listener, or a socket that has a queue, has dropped something or waits for its peer. */
#define QUEUE_FIELDS(F) \
    F(GAUGE, inode) \
    F(TEXT, netid) \
    F(TEXT, state) \
    F(TEXT, local) /* "0.0.0.0:80", a path, or a protocol's number */ \
    F(GAUGE, local_port) \
    F(TEXT, peer_address) \
    F(GAUGE, peer_port) /* or the inode of a UNIX socket's peer */ \
    F(FLAG, is_outgoing) \
    F(GAUGE, pid) /* after the window, when only the members' sockets are listed */ \
    F(TEXT, waiter) /* a thread is in a "read", "write" or "poll" of it, or waits for "events" */ \
    F(GAUGE, recv_q) \
    F(GAUGE, send_q) \
    F(GAUGE, used_bytes) \
    F(GAUGE, buffer_bytes) \
    F(COUNTER, drops) \
    F(GAUGE, oldest_wait_usec) /* of a TCP listener's clients */ \
    F(GAUGE, first_waiting) /* the inode of a UNIX listener's oldest client */ \
    F(TEXT, last_data) /* "sent", "received", or "both" within one tick */ \
    F(COUNTER, acknowledged_bytes) \
    F(COUNTER, received_bytes) \
    F(GAUGE, since_sent_usec) \
    F(GAUGE, since_received_usec) \
    F(GAUGE, since_acknowledged_usec) \
    F(GAUGE, since_peer_heard_usec) /* on any connection to that address and port */ \
    F(COUNTER, segments_sent) \
    F(GAUGE, segments_in_flight) \
    F(GAUGE, segment_bytes) \
    F(GAUGE, peer_window_bytes) \
    F(GAUGE, mtu) \
    F(GAUGE, retransmits)
DEFINE_STRUCT(queue_facts, QUEUE_FIELDS)

#define SOCKETS_FIELDS(F) \
    F(PROBLEM, sockets_problem) \
    F(LIST, sockets, socket_facts, .counted_by = "state") \
    F(GAUGE, sockets_left_out, .is_incidental = true) /* of very many, before the window */ \
    F(PROBLEM, queues_problem, .is_optional = true) \
    F(LIST, queues, queue_facts, .is_optional = true, .is_incidental = true) /* by inode */ \
    F(GAUGE, queues_left_out, .is_incidental = true) \
    F(LIST, peers, peer_facts, .is_optional = true, .is_incidental = true) \
    F(GAUGE, clients_unanswered, .is_incidental = true) /* whose last data is QUEUE_WAIT_USEC old */ \
    F(COUNTER, connects, .is_incidental = true) /* these three are the whole namespace's */ \
    F(COUNTER, failed_connects, .is_incidental = true) \
    F(COUNTER, udp_buffer_drops, .is_incidental = true) \
    F(GAUGE, somaxconn, .is_incidental = true) \
    F(GAUGE, max_dgram_qlen, .is_incidental = true) \
    F(GAUGE, rmem_max_bytes, .is_incidental = true)
DEFINE_STRUCT(sockets_evidence, SOCKETS_FIELDS)
/* clang-format on */

/* A shorter wait is not looked into. */
#define QUEUE_WAIT_USEC USEC_PER_SEC

extern const struct evidence_kind evidence_sockets;
extern const struct evidence_kind evidence_queues; /* a part of that */

/* NULL if it is not there. */
const struct queue_facts *queues_find(const struct sockets_evidence *evidence, struct figure inode);

struct socket_inodes {
    VEC_OF(uint64_t); /* sorted for compare_u64() */
};

/* The caller frees the list. */
struct socket_inodes sockets_select(const struct sockets_evidence *evidence,
                                    bool (*is_wanted)(const struct socket_facts *socket));
