/* Picks the sockets that wait out of one pass over a namespace's, for evidence/sockets.h. */
#pragma once

#include "base/intern.h"
#include "evidence/gathering.h"
#include "evidence/sockets.h"
#include "kernel/net/sockets.h"

struct queue_survey {
    struct gathering *gathering;
    struct sockets_evidence *evidence;

    struct {
        VEC_OF(const struct descriptor *);
    } holders;                         /* by inode */
    size_t kept[SOCKET_KIND_COUNT][2]; /* of other sockets, and of listeners */
    uint8_t listening_ports[(UINT16_MAX + 1) / 8];
    struct intern_pool endpoints;
    struct {
        VEC_OF(struct endpoint_totals);
    } totals; /* by the number of that */
};

void queue_survey_begin(struct queue_survey *survey, struct gathering *gathering,
                        struct sockets_evidence *evidence);
/* A member's descriptor of the socket. NULL if it has none, and always before the window. */
const struct descriptor *queue_survey_holder(const struct queue_survey *survey, uint64_t inode);
/* TCP's listeners must come before their connections, as they do in a dump. */
void queue_survey_add(struct queue_survey *survey, const struct socket_entry *entry,
                      const char *path, struct attributes attributes,
                      const struct descriptor *holder);
/* Completes the evidence, which includes following the peers, and frees the survey. */
void queue_survey_end(struct queue_survey *survey);

/* Sets the `waiter` of the sockets that wait for a peer, and follows those peers. */
void queue_survey_follow(const struct queue_survey *survey);
