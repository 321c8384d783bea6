#include "trace/neighbors/neighbors.h"

#include "base/text.h"
#include "base/units.h"
#include "neighbors.skel.h"
#include "trace/neighbors/neighbors_maps.h"

/* The totals of the maps, by owner instead of by cgroup. */
struct share {
    const struct trace_owner *waiter;
    const struct trace_owner *owner; /* NULL unless the kind is a container's */
    struct io_cause cause;           /* with nanoseconds for `usec`, until they are added up */
};

struct tally {
    const struct trace_names *names;
    VEC_OF(struct share);
};

const char *cause_kind_name(enum cause_kind kind)
{
    static const char *const names[] = {"own_quota", "own_tasks", "container", "host", "unknown"};
    return names[kind];
}

int neighbors_start(struct neighbors *neighbors, const struct host *host,
                    const struct target *target, struct error *err)
{
    const struct trace_scope scope = {.host = host, .target = target};
    const struct trace_program program = {
        .elf_bytes = neighbors_bpf__elf_bytes,
        .roles = ROLE(ROLE_CPU) | ROLE(ROLE_IO),
    };
    neighbors->disks.root_fd = host->root_fd;
    return trace_open(&neighbors->trace, &scope, &program, err)
               ?: program_iterate(&neighbors->trace.program, "find_waiters", err);
}

int neighbors_wait(struct neighbors *neighbors, uint64_t deadline_usec, struct error *err)
{
    return trace_run_until(&neighbors->trace, deadline_usec, err);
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
    share.cause.usec = *(const uint64_t *)value;
    VEC_PUSH(tally, share);
}

static void take_disk_use(void *context, const void *map_key, const void *value)
{
    struct tally *tally = context;
    const struct disk_use_key *key = map_key;
    const struct disk_use *use = value;
    struct share share = share_of(tally->names, key->cgroup);
    share.cause.disk = trace_disk_number(key->disk);
    share.cause.requests = use->requests;
    share.cause.bytes = use->bytes;
    share.cause.usec = use->nsec;
    VEC_PUSH(tally, share);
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

static void add_neighborhood(struct neighbors *neighbors, const struct trace_owner *owner,
                             const struct tally *waits, const struct tally *uses)
{
    struct neighborhood *around = VEC_ADD(neighbors);
    around->name = owner->name;
    around->runtime = owner->runtime;
    around->knows_io = neighbors->trace.names.settings.roles & ROLE(ROLE_IO) && !owner->lacks_io;
    VEC_FOREACH (share, waits) {
        if (share->waiter != owner || share->cause.usec == 0)
            continue;
        VEC_PUSH(&around->cpu, {share->cause.kind, share->cause.name, share->cause.usec});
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
            VEC_PUSH(&around->io, cause);
        }
    }
    VEC_SORT(&around->cpu, compare_cpu_causes);
    VEC_SORT(&around->io, compare_io_causes);
}

int neighbors_stop(struct neighbors *neighbors, struct error *err)
{
    struct trace *trace = &neighbors->trace;
    int result = program_iterate(&trace->program, "settle_waiters", err) ?: trace_stop(trace);
    struct tally waits = {.names = &trace->names}, uses = waits;
    result = result
                 ?: program_read_map(&trace->program, "blame", take_blame, &waits, err)
                 ?: program_read_map(&trace->program, "disk_uses", take_disk_use, &uses, err);
    add_up(&waits);
    add_up(&uses);
    VEC_FOREACH (owner, &trace->names.owners) {
        bool is_measured = (*owner)->is_target || (*owner)->tops[ROLE_TASKS].count > 0;
        if (result == 0 && is_measured && trace_names_want(&trace->names, *owner))
            add_neighborhood(neighbors, *owner, &waits, &uses);
    }
    VEC_SORT(neighbors, compare_neighborhoods);
    VEC_FREE(&waits);
    VEC_FREE(&uses);
    neighbors->window_usec = trace->stopped_usec - trace->started_usec;
    neighbors->lost = trace_lost(trace);
    return result;
}

void neighbors_close(struct neighbors *neighbors)
{
    VEC_FOREACH (around, neighbors) {
        VEC_FREE(&around->cpu);
        VEC_FREE(&around->io);
    }
    block_devices_free(&neighbors->disks);
    trace_close(&neighbors->trace);
    VEC_FREE(neighbors);
}

const struct neighborhood *neighbors_of(const struct neighbors *neighbors,
                                        const struct target *target)
{
    VEC_FOREACH (around, neighbors)
        if (text_equal(around->name, target->container.name) &&
            text_equal(around->runtime, target->container.runtime))
            return around;
    return NULL;
}
