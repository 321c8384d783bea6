#include "trace/probes/neighbors/neighbors.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "neighbors.skel.h"
#include "trace/session.h"

/* The totals of the maps, by owner instead of by cgroup. */
struct share {
    const struct trace_owner *waiter;
    const struct trace_owner *owner; /* NULL unless the kind is a container's */
    struct io_cause cause;           /* with nanoseconds for `usec`, until they are added up */
    uint64_t cgroup;                 /* the cause's key */
};

struct tally {
    const struct trace_names *names;
    VEC_OF(struct share);
};

struct blamed_program {
    struct program_key key;
    struct program_use use;
};

struct program_list {
    VEC_OF(struct blamed_program);
};

struct totals {
    struct tally waits, uses;
    struct program_list programs;
};

const char *cause_kind_name(enum cause_kind kind)
{
    static const char *const names[] = {"own_quota", "own_tasks", "container", "host", "unknown"};
    return names[kind];
}

static struct share share_of(const struct trace_names *names, uint64_t key)
{
    const struct traced_cgroup *cgroup = trace_names_find(names, key);
    if (cgroup->owner)
        return (struct share){.owner = cgroup->owner,
                              .cause = {.kind = CAUSE_CONTAINER, .name = cgroup->owner->name}};
    if (key == KEY_NONE || key == KEY_IDLE)
        return (struct share){.cause = {.kind = CAUSE_UNKNOWN}};
    return (struct share){.cause = {.kind = CAUSE_HOST, .name = cgroup->path}};
}

static void take_blame(void *context, const void *map_key, const void *value)
{
    struct tally *tally = context;
    const struct blame_key *key = map_key;
    const struct trace_owner *waiter = trace_names_find(tally->names, key->waiter)->owner;
    if (!trace_names_want(tally->names, waiter))
        return;
    struct share share = share_of(tally->names, key->cause);
    if (key->cause > KEY_IDLE && KEY_ROLE(key->cause) == ROLE_CPU)
        share = (struct share){.cause = {.kind = CAUSE_OWN_QUOTA,
                                         .name = trace_names_find(tally->names, key->cause)->path}};
    else if (share.owner == waiter)
        share.cause.kind = CAUSE_OWN_TASKS;
    share.waiter = waiter;
    share.cgroup = key->cause;
    share.cause.usec = *(const uint64_t *)value;
    VEC_PUSH(tally, share);
}

static void take_disk_use(void *context, const void *map_key, const void *value)
{
    struct tally *tally = context;
    const struct disk_use_key *key = map_key;
    const struct disk_use *use = value;
    struct share share = share_of(tally->names, key->cgroup);
    share.cgroup = key->cgroup;
    share.cause.disk = trace_disk_number(key->disk);
    share.cause.requests = use->requests;
    share.cause.bytes = use->bytes;
    share.cause.usec = use->nsec;
    VEC_PUSH(tally, share);
}

static void take_program(void *context, const void *key, const void *value)
{
    struct program_list *programs = context;
    VEC_PUSH(programs, {*(const struct program_key *)key, *(const struct program_use *)value});
}

static int compare_groups(const struct share *a, const struct share *b)
{
    return COMPARE((uintptr_t)a->waiter, (uintptr_t)b->waiter)
               ?: COMPARE(a->cause.disk, b->cause.disk)
               ?: COMPARE(a->cause.kind, b->cause.kind)
               ?: COMPARE((uintptr_t)a->owner, (uintptr_t)b->owner);
}

static int compare_shares(const void *first, const void *second)
{
    const struct share *a = first, *b = second;
    return compare_groups(a, b) ?: COMPARE(b->cause.usec, a->cause.usec);
}

/* Each group keeps the name of its largest member. */
static void add_up(struct tally *tally)
{
    VEC_SORT(tally, compare_shares);
    size_t kept = 0;
    VEC_FOREACH (share, tally) {
        if (kept == 0 || compare_groups(&tally->items[kept - 1], share) != 0) {
            tally->items[kept++] = *share;
            continue;
        }
        struct io_cause *sum = &tally->items[kept - 1].cause;
        sum->requests += share->cause.requests;
        sum->bytes += share->cause.bytes;
        sum->usec += share->cause.usec;
    }
    tally->count = kept;
    VEC_FOREACH (share, tally)
        share->cause.usec /= NSEC_PER_USEC;
}

static int compare_cpu_causes(const void *a, const void *b)
{
    return COMPARE(((const struct cpu_cause *)b)->usec, ((const struct cpu_cause *)a)->usec);
}

static int compare_io_causes(const void *a, const void *b)
{
    return COMPARE(((const struct io_cause *)b)->usec, ((const struct io_cause *)a)->usec);
}

static int compare_neighborhoods(const void *first, const void *second)
{
    const struct neighborhood *a = first, *b = second;
    return COMPARE(b->waited_usec, a->waited_usec) ?: strcmp(a->name, b->name);
}

static const char *keep_text(struct neighbors *neighbors, char *text)
{
    VEC_PUSH(&neighbors->texts, text);
    return text;
}

static struct host_user host_user_of(struct neighbors *neighbors, const struct totals *totals,
                                     const struct share *share)
{
    if (share->cause.kind != CAUSE_HOST)
        return (struct host_user){0};
    const struct blamed_program *top = NULL;
    VEC_FOREACH (program, &totals->programs) {
        const struct blame_key *key = &program->key.blame;
        if (key->cause != share->cgroup || program->use.amount <= (top ? top->use.amount : 0))
            continue;
        if (share->waiter
                ? trace_names_find(totals->waits.names, key->waiter)->owner == share->waiter
                : trace_disk_number(key->waiter) == share->cause.disk)
            top = program;
    }
    const char *cgroup = text_equal(share->cause.name, "/") ? NULL : share->cause.name;
    if (!top)
        return (struct host_user){.label = cgroup};
    struct host_user user = {
        .comm = keep_text(neighbors, xstrndup(top->key.comm, TASK_COMM_SIZE)),
        .host_pid = top->use.host_pid,
    };
    user.label = keep_text(neighbors, xasprintf("%s[%d]%s%s", user.comm, user.host_pid,
                                                cgroup ? " in " : "", cgroup ?: ""));
    return user;
}

static uint64_t bound_usec_of(const struct neighbors *neighbors, const struct share *share)
{
    struct quota_use use = {0};
    if (share->cause.kind == CAUSE_OWN_QUOTA)
        bpf_map_lookup_elem(program_map(&neighbors->run.program, "quota_uses"), &share->cgroup,
                            &use);
    return use.bound_nsec / NSEC_PER_USEC;
}

static void add_neighborhood(struct neighbors *neighbors, const struct trace_owner *owner,
                             const struct totals *totals)
{
    const struct tally *waits = &totals->waits, *uses = &totals->uses;
    struct neighborhood *around = VEC_ADD(neighbors);
    around->name = owner->name;
    around->owner = owner;
    around->knows_io = waits->names->settings.roles & ROLE(ROLE_IO) && !owner->lacks_io;
    VEC_FOREACH (share, waits) {
        if (share->waiter != owner || share->cause.usec == 0)
            continue;
        VEC_PUSH(&around->cpu,
                 {share->cause.kind, share->cause.name, share->cause.usec,
                  host_user_of(neighbors, totals, share), bound_usec_of(neighbors, share)});
        around->waited_usec += share->cause.usec;
    }
    VEC_FOREACH (own, uses) {
        if (own->owner != owner)
            continue;
        VEC_FOREACH (share, uses) {
            if (share->cause.disk != own->cause.disk)
                continue;
            struct io_cause cause = share->cause;
            cause.kind = share == own ? CAUSE_OWN_TASKS : cause.kind;
            cause.disk_name = block_device_name(&neighbors->disks, cause.disk);
            cause.host = host_user_of(neighbors, totals, share);
            VEC_PUSH(&around->io, cause);
        }
    }
    VEC_SORT(&around->cpu, compare_cpu_causes);
    VEC_SORT(&around->io, compare_io_causes);
}

static int finish(struct probe_run *run, struct error *err)
{
    struct neighbors *neighbors = run->context;
    const struct trace_names *names = &run->session->names;
    struct totals totals = {.waits.names = names, .uses.names = names};
    int result = program_read_map(&run->program, "blame", take_blame, &totals.waits, err)
                 ?: program_read_map(&run->program, "disk_uses", take_disk_use, &totals.uses, err)
                 ?: program_read_map(&run->program, "programs", take_program, &totals.programs, err);
    add_up(&totals.waits);
    add_up(&totals.uses);
    neighbors->disks.root_fd = names->scope.host->root_fd;
    VEC_FOREACH (owner, &names->owners) {
        bool is_measured = (*owner)->is_target || (*owner)->tops[ROLE_TASKS].count > 0;
        if (result == 0 && is_measured && trace_names_want(names, *owner))
            add_neighborhood(neighbors, *owner, &totals);
    }
    VEC_SORT(neighbors, compare_neighborhoods);
    VEC_FREE(&totals.waits);
    VEC_FREE(&totals.uses);
    VEC_FREE(&totals.programs);
    neighbors->window_usec = run->session->stopped_usec - run->session->started_usec;
    return result;
}

static const struct probe neighbors_probe = {
    .elf_bytes = neighbors_bpf__elf_bytes,
    .settings_size = sizeof(struct neighbor_settings),
    .roles = ROLE(ROLE_CPU) | ROLE(ROLE_IO),
    .first_iterator = "find_waiters",
    .last_iterator = "settle_waiters",
    .finish = finish,
};

struct probe_run *neighbors_prepare(struct neighbors *neighbors)
{
    AUTO_CLOSE int own_fd = file_open(AT_FDCWD, "/proc/self", O_PATH);
    struct proc_stat own;
    if (own_fd >= 0 && proc_stat_read(own_fd, &own) == 0)
        neighbors->settings = (struct neighbor_settings){own.start_code, own.start_stack};
    neighbors->run = (struct probe_run){
        .probe = &neighbors_probe, .settings = &neighbors->settings, .context = neighbors};
    return &neighbors->run;
}

void neighbors_close(struct neighbors *neighbors)
{
    VEC_FOREACH (around, neighbors) {
        VEC_FREE(&around->cpu);
        VEC_FREE(&around->io);
    }
    block_devices_free(&neighbors->disks);
    string_list_free(&neighbors->texts);
    VEC_FREE(neighbors);
}

const struct neighborhood *neighbors_of(const struct neighbors *neighbors,
                                        const struct target *target)
{
    VEC_FOREACH (around, neighbors)
        if (container_is_same(&around->owner->identity, &target->container))
            return around;
    return NULL;
}
