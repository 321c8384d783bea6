#include <sys/stat.h>

#include "base/cleanup.h"
#include "collect/files/mounts.h"
#include "collect/net/counters.h"
#include "collect/net/sockets.h"
#include "collect/proc/descriptors.h"
#include "collect/proc/threads.h"
#include "diagnose/secrets.h"
#include "diagnose/snapshot.h"

struct holder {
    uint64_t inode;
    pid_t pid;
};

struct holders {
    VEC_OF(struct holder);
};

static struct figure figure_of_pid(pid_t pid)
{
    return figure_of((uint64_t)pid);
}

static void add_blocked_threads(const struct target *target, const struct process *process,
                                struct snapshot *snapshot)
{
    AUTO(thread_list_free) struct thread_list threads = {0};
    if (process->stat.threads > 1 || process->stat.state == 'D')
        threads_collect(target, process, &threads);
    VEC_FOREACH (thread, &threads)
        if (thread->stat.state == 'D')
            VEC_PUSH(&snapshot->blocked,
                     {xstrdup(thread->stat.comm), copy_of(*thread->wchan ? thread->wchan : NULL),
                      figure_of_pid(process->pid), figure_of_pid(thread->tid), thread->cpu_usec});
}

static void take_processes(const struct target *target, const struct process_list *processes,
                           struct snapshot *snapshot)
{
    AUTO_BUFFER struct buffer problem = {0};
    if (processes->unread_count > 0 && processes_describe_problem(processes, &problem) < 0)
        snapshot->processes_problem = buffer_take(&problem);
    VEC_FOREACH (process, processes) {
        VEC_PUSH(&snapshot->processes,
                 {.state = xasprintf("%c", process->stat.state),
                  .comm = xstrdup(process->stat.comm),
                  .command = process->command ? mask_secrets(process->command) : NULL,
                  .pid = figure_of_pid(process->pid),
                  .ppid = figure_of_pid(process->ppid),
                  .host_pid = figure_of_pid(process->host_pid),
                  .start_ticks = figure_of(process->stat.start_ticks),
                  .threads = figure_of((uint64_t)process->stat.threads),
                  .rss_bytes = process->rss_bytes,
                  .cpu_usec = figure_of(process->cpu_usec),
                  .open_files = process->open_files,
                  .open_files_limit = process->open_files_limit});
        add_blocked_threads(target, process, snapshot);
    }
}

static int compare_holders(const void *a, const void *b)
{
    return COMPARE(((const struct holder *)a)->inode, ((const struct holder *)b)->inode);
}

static void read_files(const struct target *target, const struct process_list *processes,
                       struct snapshot *snapshot, struct holders *holders)
{
    struct error err = {0};
    AUTO(descriptor_list_free) struct descriptor_list files = {0};
    if (descriptors_collect(target, processes, &files, &err) < 0)
        snapshot->files_problem = xstrdup(err.message);
    else if (files.unread)
        snapshot->files_problem = xasprintf("cannot read /proc/%d/fd: %s", files.unread->host_pid,
                                            strerror(-files.unread_reason));
    VEC_FOREACH (file, &files) {
        if (S_ISSOCK(file->mode)) {
            VEC_PUSH(holders, {file->inode, file->process->pid});
        } else if (file->fd >= 0) {
            struct file_facts *facts = VEC_ADD(&snapshot->files);
            facts->name = xstrdup(file->name);
            facts->pid = figure_of_pid(file->process->pid);
            facts->fd = figure_of((uint64_t)file->fd);
            if (!file->has_stat)
                continue;
            facts->device = figure_of(file->device);
            facts->inode = figure_of(file->inode);
            facts->allocated_bytes = figure_of(file->allocated_bytes);
            facts->is_deleted = figure_of(descriptor_is_deleted_file(file));
        }
    }
    VEC_SORT(holders, compare_holders);
}

static void read_sockets(const struct target *target, const struct holders *holders,
                         struct network_facts *network)
{
    struct error err = {0};
    AUTO(socket_table_free) struct socket_table table = {0};
    struct socket_query query = {.kinds = SOCKET_BIT(SOCKET_TCP) | SOCKET_BIT(SOCKET_UDP),
                                 .states = ALL_SOCKET_STATES};
    if (target_read_sockets(target, &query, &table, &err) < 0)
        network->sockets_problem = xstrdup(err.message);
    VEC_FOREACH (entry, &table) {
        const struct holder *holder =
            VEC_SEARCH(holders, &(struct holder){.inode = entry->inode}, compare_holders);
        bool lacks_backlog = entry->is_from_proc && entry->state == SOCKET_LISTEN;
        VEC_PUSH(&network->sockets,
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
}

static void read_network_settings(const struct target *target, struct network_facts *network)
{
    struct port_range range = {0};
    if (target_read_port_range(target, &range, NULL) == 0) {
        network->lowest_port = figure_of(range.low);
        network->highest_port = figure_of(range.high);
    }
    AUTO_BUFFER struct buffer text = {0};
    if (target_read_net_sysctl(target, "ipv4/tcp_tw_reuse", &text, NULL) == 0)
        network->time_wait_reuse = figure_parse(buffer_text(&text));
    struct conntrack_use conntrack = {0};
    if (target_read_conntrack(target, &conntrack, NULL) == 0)
        network->tracks_connections = figure_of(conntrack.is_loaded);
    network->conntrack_count = conntrack.count;
    network->conntrack_max = conntrack.max;
    network->host_conntrack_count = host_conntrack_count(target->host);
    if (conntrack.is_loaded && !figure_is_known(network->host_conntrack_count))
        network->host_conntrack_problem =
            xstrdup("the host's table can be read only from the host's network namespace");
}

static void read_mounts(const struct target *target, struct snapshot *snapshot)
{
    struct error err = {0};
    AUTO(mount_usage_list_free) struct mount_usage_list mounts = {0};
    if (target_measure_mounts(target, NULL, &mounts, &err) < 0)
        snapshot->mounts_problem = xstrdup(err.message);
    VEC_FOREACH (usage, &mounts) {
        if (usage->problem == -ESTALE)
            continue;
        VEC_PUSH(&snapshot->mounts,
                 {.point = xstrdup(usage->mount->point),
                  .type = xstrdup(usage->mount->type),
                  .problem = usage->problem ? xstrdup(strerror(-usage->problem)) : NULL,
                  .device = figure_of(usage->mount->device),
                  .is_read_only = figure_of(usage->is_read_only),
                  .size_bytes = usage->size_bytes,
                  .used_bytes = usage->used_bytes,
                  .available_bytes = usage->available_bytes,
                  .inodes = usage->inodes,
                  .inodes_available = usage->inodes_available});
    }
}

void snapshot_read_details(const struct target *target, bool is_last, struct snapshot *snapshot)
{
    if (target->container.sandbox) {
        char **problems[] = {&snapshot->processes_problem, &snapshot->files_problem,
                             &snapshot->mounts_problem, &snapshot->network.sockets_problem};
        for (size_t i = 0; i < ARRAY_LENGTH(problems); i++)
            *problems[i] = xasprintf("the host cannot see into %s", target->container.sandbox);
        return;
    }
    struct error err = {0};
    AUTO_PROCESSES struct process_list processes = {0};
    unsigned reads = PROCESS_STATUS | PROCESS_OPEN_FILES | PROCESS_ZOMBIES;
    if (processes_collect(target, reads | (is_last ? PROCESS_COMMAND : 0), &processes, &err) < 0) {
        snapshot->processes_problem = xstrdup(err.message);
        snapshot->files_problem = xstrdup(err.message);
        process_list_free(&processes);
    }
    take_processes(target, &processes, snapshot);

    struct holders holders = {0};
    if (is_last && !snapshot->files_problem)
        read_files(target, &processes, snapshot, &holders);
    read_sockets(target, &holders, &snapshot->network);
    VEC_FREE(&holders);
    read_network_settings(target, &snapshot->network);
    if (is_last)
        read_mounts(target, snapshot);
}
