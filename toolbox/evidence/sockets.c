#include "evidence/sockets.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "collect/net/sockets.h"
#include "evidence/gathering.h"

struct socket_inodes sockets_select(const struct sockets_evidence *evidence,
                                    bool (*is_wanted)(const struct socket_facts *socket))
{
    struct socket_inodes inodes = {0};
    VEC_FOREACH (socket, &evidence->sockets)
        if (is_wanted(socket))
            VEC_PUSH(&inodes, socket->inode.value);
    VEC_SORT(&inodes, compare_u64);
    return inodes;
}

struct holder {
    uint64_t inode; /* first, for compare_u64() */
    pid_t pid;
};

static void gather(struct gathering *gathering, void *into)
{
    struct sockets_evidence *evidence = into;
    struct {
        VEC_OF(struct holder);
    } holders = {0};
    if (gathering->end == AT_END) {
        const struct descriptor_list *files =
            gathering_descriptors(gathering, &(const char *){NULL});
        VEC_FOREACH (file, files)
            if (S_ISSOCK(file->mode))
                VEC_PUSH(&holders, {file->inode, file->process->pid});
    }
    VEC_SORT(&holders, compare_u64);

    struct error err;
    AUTO(socket_table_free) struct socket_table table = {0};
    struct socket_query query = {.kinds = SOCKET_BIT(SOCKET_TCP) | SOCKET_BIT(SOCKET_UDP),
                                 .states = ALL_SOCKET_STATES};
    if (target_read_sockets(gathering->target, &query, &table, &err) < 0)
        evidence->sockets_problem = xstrdup(err.message);
    VEC_FOREACH (entry, &table) {
        const struct holder *holder = VEC_SEARCH(&holders, &(uint64_t){entry->inode}, compare_u64);
        bool lacks_backlog = entry->is_from_proc && entry->state == SOCKET_LISTEN;
        VEC_PUSH(&evidence->sockets,
                 {.netid = xstrdup(socket_kind_name(entry->kind)),
                  .state = xstrdup(socket_state_name(entry->state)),
                  .local_address = xstrdup(address_format(&entry->local.address).text),
                  .peer_address = xstrdup(address_format(&entry->peer.address).text),
                  .local_port = figure_of(entry->local.port),
                  .peer_port = figure_of(entry->peer.port),
                  .recv_q = figure_of(entry->receive_queue),
                  .send_q = lacks_backlog ? UNKNOWN_FIGURE : figure_of(entry->send_queue),
                  .inode = figure_of(entry->inode),
                  .pid = holder ? figure_of_pid(holder->pid) : UNKNOWN_FIGURE});
    }
    VEC_FREE(&holders);
}

DEFINE_EVIDENCE(sockets, .gather = gather, .is_at_both_ends = true, .is_inside_sandbox = true,
                .stored_within = "network");
