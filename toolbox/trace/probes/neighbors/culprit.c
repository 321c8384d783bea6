/* When a neighbour's share is large enough to name it. docs/tracing.md gives the thresholds. */
#include "trace/probes/neighbors/neighbors.h"

enum {
    CPU_DELAY_MIN_PCT = 5,    /* of the window */
    CPU_SHARE_MIN_PCT = 20,   /* of the wait, for all neighbours together */
    QUOTA_BOUND_MIN_PCT = 75, /* of the window, in periods in which the quota ran out */
    IO_BUSY_MIN_PCT = 25,     /* of the window, that the neighbour's requests were in flight */
    IO_OWN_MIN_PCT = 1,       /* the same for the container's own */
    IO_LEAD_MIN = 2,          /* times the container's own load */
};

static bool is_neighbor(enum cause_kind kind)
{
    return kind == CAUSE_CONTAINER || kind == CAUSE_HOST;
}

const struct cpu_cause *neighborhood_binding_quota(const struct neighborhood *around,
                                                   uint64_t window_usec)
{
    VEC_FOREACH (cause, &around->cpu)
        if (cause->kind == CAUSE_OWN_QUOTA &&
            cause->bound_usec * 100 >= window_usec * QUOTA_BOUND_MIN_PCT)
            return cause;
    return NULL;
}

const struct cpu_cause *neighborhood_cpu_culprit(const struct neighborhood *around,
                                                 uint64_t window_usec)
{
    const struct cpu_cause *largest = NULL;
    uint64_t by_others = 0, by_quota = 0;
    VEC_FOREACH (cause, &around->cpu) {
        if (cause->kind == CAUSE_OWN_QUOTA)
            by_quota += cause->usec;
        if (!is_neighbor(cause->kind))
            continue;
        largest = largest ?: cause;
        by_others += cause->usec;
    }
    /* With its quota used up, getting the CPU sooner would only have stalled it sooner. */
    bool matters = by_others * 100 >= window_usec * CPU_DELAY_MIN_PCT &&
                   by_others * 100 >= around->waited_usec * CPU_SHARE_MIN_PCT &&
                   by_others > by_quota && !neighborhood_binding_quota(around, window_usec);
    return matters ? largest : NULL;
}

const struct io_cause *neighborhood_own_io(const struct neighborhood *around, dev_t disk)
{
    VEC_FOREACH (cause, &around->io)
        if (cause->kind == CAUSE_OWN_TASKS && cause->disk == disk)
            return cause;
    return NULL;
}

/* Time in flight is no measure of load, since a victim's requests take long too. */
static bool outweighs(const struct io_cause *other, const struct io_cause *own)
{
    return other->bytes >= IO_LEAD_MIN * own->bytes ||
           (other->requests >= IO_LEAD_MIN * own->requests && other->bytes >= own->bytes);
}

const struct io_cause *neighborhood_io_culprit(const struct neighborhood *around,
                                               uint64_t window_usec)
{
    VEC_FOREACH (cause, &around->io) {
        const struct io_cause *own = neighborhood_own_io(around, cause->disk);
        if (is_neighbor(cause->kind) && own && outweighs(cause, own) &&
            cause->usec * 100 >= window_usec * IO_BUSY_MIN_PCT &&
            own->usec * 100 >= window_usec * IO_OWN_MIN_PCT)
            return cause;
    }
    return NULL;
}
