/* The TCP and UDP sockets of its network namespace. */
#pragma once

#include "evidence/evidence.h"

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

#define SOCKETS_FIELDS(F) \
    F(PROBLEM, sockets_problem) \
    F(LIST, sockets, socket_facts, .counted_by = "state")
DEFINE_STRUCT(sockets_evidence, SOCKETS_FIELDS)
/* clang-format on */

extern const struct evidence_kind evidence_sockets;

struct socket_inodes {
    VEC_OF(uint64_t); /* sorted for compare_u64() */
};

/* The caller frees the list. */
struct socket_inodes sockets_select(const struct sockets_evidence *evidence,
                                    bool (*is_wanted)(const struct socket_facts *socket));
