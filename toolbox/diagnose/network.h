/* What the rules on peers and on sockets' queues have in common. */
#pragma once

#include "diagnose/rule.h"
#include "evidence/outgoing.h"
#include "evidence/sockets.h"

/* A rule raises at most this many findings of one kind, the worst first. */
enum {
    NETWORK_FINDINGS_MAX = 3
};

/* Counts a finding that is due. Returns whether there is room for it. */
static inline bool has_room(size_t *count)
{
    return ++*count <= NETWORK_FINDINGS_MAX;
}

/* Says beneath the last finding how many had no room. */
void mention_the_rest(const struct inquiry *inquiry, size_t count);

/* "db:5432 (10.0.0.2)", or "10.0.0.2:5432" if it has no name. The caller frees it. */
char *peer_label(const struct inquiry *inquiry, const char *address, struct figure port);
/* What was found on following it. Never NULL: all of it is unknown if it was not followed. */
const struct peer_facts *peer_at(const struct inquiry *inquiry, const char *address,
                                 struct figure port);

struct peer_verdict {
    struct buffer clause; /* "; that is the container db, which is paused", or empty */
    const char *advice;   /* NULL unless the clause names a fault */
};

enum peer_trouble {
    PEER_REFUSES,
    PEER_IS_OUT_OF_REACH,
    PEER_IGNORES_CONNECTS,
    PEER_IS_SILENT, /* on a connection that is established */
};

struct peer_verdict judge_peer(const struct peer_facts *peer, enum peer_trouble trouble);
void peer_verdict_free(struct peer_verdict *verdict);

static inline bool peer_queue_is_full(const struct peer_facts *peer)
{
    return figure_to_double(peer->waiting) > figure_to_double(peer->backlog);
}

/* Whether the peer is the container itself, and listens. The rules on its own queues cover that. */
bool is_own_listener(const struct peer_facts *peer);

/* The same socket before the window; NULL if nothing waited in it then. */
const struct queue_facts *queue_earlier(const struct inquiry *inquiry,
                                        const struct queue_facts *queue);
/* "UDP port 8125", "the UNIX socket /run/app.sock". The caller frees it. */
char *queue_label(const struct queue_facts *queue);
/* "PID 7 (nginx)". It lasts to the end of the statement. */
#define HOLDER(inquiry, queue) (queue_holder(inquiry, queue).text)
struct short_text queue_holder(const struct inquiry *inquiry, const struct queue_facts *queue);

static inline bool queue_is_unix(const struct queue_facts *queue)
{
    return queue->netid && text_after(queue->netid, "u_");
}

static inline bool queue_is_tcp(const struct queue_facts *queue, const char *state)
{
    return text_equal(queue->netid, "tcp") && text_equal(queue->state, state);
}

/* Whether a thread is in a call that waits for this socket alone to have data. */
static inline bool queue_has_reader(const struct queue_facts *queue)
{
    return text_equal(queue->waiter, "read") || text_equal(queue->waiter, "poll");
}

static inline bool figures_equal(struct figure a, struct figure b)
{
    return figure_is_known(a) && figure_is_known(b) && a.value == b.value;
}

/* The processes that hardly ran in the window. The caller frees the list. */
struct pid_list list_quiet_processes(const struct inquiry *inquiry);

/* False only if none of its threads ran. Lookups in its network were then another container's. */
bool has_run(const struct inquiry *inquiry);

/* Advises on the bound of a listener's queue, for the finding that was raised last. */
void advise_on_backlog(const struct inquiry *inquiry, struct figure backlog);
