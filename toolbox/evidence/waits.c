#include "evidence/waits.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "collect/proc/other_ends.h"
#include "container/owners.h"
#include "container/targets.h"
#include "evidence/gathering.h"

enum {
    THREADS_MAX = 20000,
    BLOCKED_MAX = 1000, /* waits of the kinds that an idle program seldom has */
    PARTIES_MAX = 32,
};

/* Bundles hold these. */
static const char *const KIND_NAMES[WAIT_KIND_COUNT] = {
    [WAIT_OTHER] = "other",
    [WAIT_SLEEP] = "sleep",
    [WAIT_EVENTS] = "events",
    [WAIT_FUTEX] = "futex",
    [WAIT_CHILD] = "child",
    [WAIT_ACCEPT] = "accept",
    [WAIT_SOCKET] = "socket",
    [WAIT_PIPE_READ] = "pipe_read",
    [WAIT_MUTEX] = "mutex",
    [WAIT_FILE_LOCK] = "file_lock",
    [WAIT_PIPE_WRITE] = "pipe_write",
    [WAIT_FIFO_READER] = "fifo_reader",
    [WAIT_FIFO_WRITER] = "fifo_writer",
    [WAIT_TERMINAL_READ] = "terminal_read",
    [WAIT_TERMINAL_WRITE] = "terminal_write",
    [WAIT_FILE] = "file",
    [WAIT_STOPPED] = "stopped",
};

struct end_list {
    VEC_OF(struct other_end);
    bool has_overflowed;
};

enum wait_kind wait_kind_of(const struct wait_facts *wait)
{
    for (int kind = 0; wait && kind < WAIT_KIND_COUNT; kind++)
        if (text_equal(wait->kind, KIND_NAMES[kind]))
            return kind;
    return WAIT_NONE;
}

static int compare_host_tids(const void *a, const void *b)
{
    return COMPARE(((const struct wait_facts *)a)->host_tid.value,
                   ((const struct wait_facts *)b)->host_tid.value);
}

const struct wait_facts *waits_find(const struct waits_evidence *evidence, struct figure host_tid)
{
    const struct wait_facts key = {.host_tid = host_tid};
    return figure_is_known(host_tid) ? VEC_SEARCH(&evidence->waits, &key, compare_host_tids) : NULL;
}

const struct party_facts *waits_party(const struct waits_evidence *evidence,
                                      const struct wait_facts *wait)
{
    if (!wait || !figure_is_known(wait->party) || wait->party.value >= evidence->parties.count)
        return NULL;
    const struct party_facts *party = &evidence->parties.items[wait->party.value];
    return figure_is_known(party->host_pid) ? party : NULL;
}

static struct figure figure_unless_zero(uint64_t value)
{
    return value ? figure_of(value) : UNKNOWN_FIGURE;
}

static struct figure figure_of_fd(int fd)
{
    return fd < 0 ? UNKNOWN_FIGURE : figure_of((uint64_t)fd);
}

static struct figure number_other_end(struct end_list *ends, const struct wait_object *wait)
{
    if (!wait_has_other_end(wait))
        return UNKNOWN_FIGURE;
    for (size_t i = 0; i < ends->count; i++)
        if (waits_share_other_end(ends->items[i].wait, wait))
            return figure_of(i);
    if (ends->count == PARTIES_MAX) {
        ends->has_overflowed = true;
        return UNKNOWN_FIGURE;
    }
    VEC_PUSH(ends, {.wait = wait});
    return figure_of(ends->count - 1);
}

static void add_wait(struct waits_evidence *evidence, const struct wait_object *wait,
                     struct end_list *ends)
{
    /* In a nested PID namespace, the owner's number is not one that the container knows. */
    bool has_own_numbers = wait->process->inner_pid != wait->process->pid;
    VEC_PUSH(&evidence->waits,
             {.host_tid = figure_of_pid(wait->host_tid),
              .kind = xstrdup(KIND_NAMES[wait->kind]),
              .call = copy_of(*wait->call ? wait->call : NULL),
              .fd = figure_of_fd(wait->fd),
              .inode = figure_unless_zero(wait->inode),
              .path = copy_of(wait->path),
              .mount_point = copy_of(wait->mount_point),
              .mount_type = copy_of(wait->mount_type),
              .address = figure_unless_zero(wait->address),
              .owner_tid = figure_unless_zero(has_own_numbers ? 0 : (uint64_t)wait->owner),
              .is_shared = figure_unless_zero(wait->is_shared),
              .party = number_other_end(ends, wait)});
}

/* A process's count includes the children that it has reaped, and a thread's does not. */
static struct figure bytes_read_by(int pid_fd, const struct party_facts *party)
{
    struct short_text file = party->threads.value == 1
                                 ? short_text_of("task/%d/io", (pid_t)party->host_pid.value)
                                 : short_text_of("io");
    AUTO_BUFFER struct buffer text = {0};
    return file_read_record(pid_fd, file.text, &text) < 0 ? UNKNOWN_FIGURE
                                                          : figure_find(text.data, "rchar");
}

static void describe_party(struct gathering *gathering, const struct other_end *end, int pid_fd,
                           struct target_list *containers, struct party_facts *party)
{
    struct process process = {.host_pid = end->host_pid};
    struct proc_status status;
    if (pid_fd < 0 || proc_stat_read(pid_fd, &process.stat) < 0 ||
        proc_status_read(pid_fd, &status) < 0)
        return;
    bool is_member = process_find(&gathering->processes, status.tgid);
    if (!is_member && containers->count == 0)
        targets_open_all(gathering->target->host, LISTED_LIVE, containers, &(struct error){0});
    const struct target *owner =
        is_member ? gathering->target : owner_of_process(containers, pid_fd);
    *party = (struct party_facts){
        .host_pid = figure_of_pid(end->host_pid),
        .host_ppid = figure_of_pid(process.stat.ppid),
        .pid = figure_of_pid(owner ? target_pid_of(owner, &status) : end->host_pid),
        .comm = xstrdup(process.stat.comm),
        .state = xasprintf("%c", process.stat.state),
        .call = copy_of(*end->call ? end->call : NULL),
        .threads = figure_of((uint64_t)process.stat.threads),
        .age_usec = figure_of(process_age_usec(&process)),
        .is_member = figure_of(is_member),
        .container = owner && !is_member ? xstrdup(owner->container.name) : NULL,
        .is_paused = figure_of(owner && owner->container.state == CONTAINER_PAUSED),
        .fd = figure_of_fd(end->fd),
        .lock_type = copy_of(*end->lock_type ? end->lock_type : NULL),
        .has_inherited = figure_of(end->has_inherited)};
}

/* A slow reader of a pipe does not wake its writer for a long time, but its own count goes up. */
static void add_parties(struct gathering *gathering, struct end_list *ends,
                        struct waits_evidence *evidence)
{
    const struct host *host = gathering->target->host;
    other_ends_find(host, &gathering->processes, ends->items, ends->count);
    AUTO(target_list_close) struct target_list containers = {0};
    int pid_fds[PARTIES_MAX];
    struct figure bytes[PARTIES_MAX];
    bool has_reader = false;
    for (size_t i = 0; i < ends->count; i++) {
        pid_fds[i] = proc_open(host->proc_fd, ends->items[i].host_pid);
        describe_party(gathering, &ends->items[i], pid_fds[i], &containers,
                       VEC_ADD(&evidence->parties));
        /* The read can block, and only a worker has a deadline. */
        bool is_reader = ends->items[i].wait->kind == WAIT_PIPE_WRITE && gathering->deadline_usec;
        bytes[i] =
            is_reader ? bytes_read_by(pid_fds[i], &evidence->parties.items[i]) : UNKNOWN_FIGURE;
        has_reader |= is_reader;
    }
    if (has_reader)
        gathering_pause(gathering, gathering->deadline_usec);
    for (size_t i = 0; i < ends->count; i++) {
        struct party_facts *party = &evidence->parties.items[i];
        if (figure_is_known(bytes[i]))
            party->read_bytes = figure_delta(bytes[i], bytes_read_by(pid_fds[i], party));
        close_fd(&pid_fds[i]);
    }
}

static char *describe_unread(const struct wait_objects *waits)
{
    if (waits->unread_reason == -E2BIG)
        return xasprintf("only its first %d threads were read", THREADS_MAX);
    if (waits->unread_reason == -ENOEXEC)
        return xstrdup("cgdbg cannot read what a 32-bit program waits for");
    return xasprintf("cannot read what host TID %d waits for: %s", waits->unread_host_tid,
                     errno_describe(waits->unread_reason));
}

static void gather(struct gathering *gathering, void *into)
{
    struct waits_evidence *evidence = into;
    const char *problem;
    const struct process_list *processes = gathering_processes(gathering, &problem);
    AUTO(wait_objects_free) struct wait_objects waits = {0};
    wait_objects_collect(gathering->target, processes, THREADS_MAX, &waits);
    struct end_list ends = {0};
    size_t blocked = 0;
    VEC_FOREACH (wait, &waits)
        if (wait->kind != WAIT_NONE && (wait->kind < WAIT_MUTEX || ++blocked <= BLOCKED_MAX))
            add_wait(evidence, wait, &ends);
    VEC_SORT(&evidence->waits, compare_host_tids);
    add_parties(gathering, &ends, evidence);
    evidence->problem =
        problem               ? xstrdup(problem)
        : waits.unread_reason ? describe_unread(&waits)
        : blocked > BLOCKED_MAX
            ? xasprintf("only %d of %zu blocked threads were kept", BLOCKED_MAX, blocked)
        : ends.has_overflowed
            ? xasprintf("the other ends of only %d of its waits were looked for", PARTIES_MAX)
            : NULL;
    VEC_FREE(&ends);
}

DEFINE_EVIDENCE(waits, .gather = gather, .is_mid_window = true, .is_inside_sandbox = true,
                .is_usable_in_part = true);
