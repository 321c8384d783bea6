#include "trace/trace.h"

#include <bpf/libbpf.h>
#include <sys/sysmacros.h>

#include "base/clock.h"

/* How long an event waits to learn whether its cgroup is a container that is starting. */
#define HOLD_USEC (500 * USEC_PER_MSEC)
#define QUEUE_MAX_BYTES (64 * MIB)
/* Wake-ups cost the traced CPU an interrupt each, and there are none while the ring is not empty.
 */
#define BATCH_USEC USEC_PER_MSEC

enum {
    RECORDS_PER_TURN = 8192,
    KERNEL_MINOR_BITS = 20,
};

static size_t padded(size_t size)
{
    return (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
}

static int take_record(void *context, void *data, size_t size)
{
    struct trace *trace = context;
    const struct record_head *head = data;
    if (head->kind != RECORD_EVENT) {
        trace_names_add(&trace->names, data);
    } else if (trace->queue.length + size > QUEUE_MAX_BYTES) {
        trace->dropped++;
    } else {
        uint64_t length = size;
        buffer_add(&trace->queue, &length, sizeof(length));
        buffer_add(&trace->queue, data, size);
        buffer_repeat(&trace->queue, '\0', padded(size) - size);
    }
    /* libbpf goes on while there are records, which in a flood is for ever. */
    return ++trace->records_taken % RECORDS_PER_TURN ? 0 : -EAGAIN;
}

static bool is_holding(const struct trace *trace)
{
    return trace->queue_start < trace->queue.length;
}

static bool must_wait(const struct trace *trace, const struct record_head *event)
{
    const struct traced_cgroup *cgroup = trace_names_find(&trace->names, event->cgroup);
    return !trace->stopped_usec && traced_cgroup_is_undecided(cgroup) &&
           trace->names.searched_usec < event->time_nsec / NSEC_PER_USEC + HOLD_USEC;
}

static int deliver(struct trace *trace)
{
    const struct trace_consumer *consumer = &trace->consumer;
    struct buffer *queue = &trace->queue;
    while (is_holding(trace)) {
        const uint64_t *length = (const void *)(queue->data + trace->queue_start);
        const struct record_head *event = (const void *)(length + 1);
        if (must_wait(trace, event))
            break;
        if (consumer->on_event)
            consumer->on_event(consumer->context, event, *length);
        trace->queue_start += sizeof(*length) + padded(*length);
    }
    if (trace->queue_start > queue->length / 2) {
        memmove(queue->data, queue->data + trace->queue_start, queue->length - trace->queue_start);
        buffer_set_length(queue, queue->length - trace->queue_start);
        trace->queue_start = 0;
    }
    return consumer->on_pause ? consumer->on_pause(consumer->context) : 0;
}

int trace_open(struct trace *trace, const struct trace_scope *scope,
               const struct trace_program *program, struct error *err)
{
    trace_names_open(&trace->names, scope, program->roles | ROLE(ROLE_TASKS));
    if (!(trace->names.settings.roles & ROLE(ROLE_TASKS)))
        return error_set(err, STATUS_CANNOT_MEASURE,
                         "no cgroup hierarchy is mounted, and tracers tell containers apart by it");
    int result = program_load(scope->host, program, &trace->names.settings, &trace->program, err);
    if (result < 0)
        return result;
    trace->started_usec = trace->names.opened_usec = monotonic_usec();
    trace->names.muted_fd = program_map(&trace->program, "muted");
    trace->ring =
        ring_buffer__new(program_map(&trace->program, "records"), take_record, trace, NULL);
    if (!trace->ring)
        return error_system(err, errno, "cannot map the BPF ring buffer");
    /* After attaching, so that a container is either found here or seen to start. */
    trace_names_search(&trace->names);
    return 0;
}

void trace_close(struct trace *trace)
{
    ring_buffer__free(trace->ring);
    program_close(&trace->program);
    trace_names_close(&trace->names);
    buffer_free(&trace->queue);
    *trace = (struct trace){0};
}

int trace_run_until(struct trace *trace, uint64_t deadline_usec, struct error *err)
{
    struct trace_names *names = &trace->names;
    const struct target *tree = names->settings.tree_root ? names->scope.target : NULL;
    struct pollfd fds[] = {
        {ring_buffer__epoll_fd(trace->ring), POLLIN, 0},
        {tree ? tree->pidfd : -1, POLLIN, 0},
    };
    for (;;) {
        int taken = ring_buffer__consume(trace->ring);
        if (monotonic_usec() >= trace_names_next_search(names, is_holding(trace)))
            trace_names_search(names);
        int result = deliver(trace);
        if (result == 0 && tree && fds[1].revents)
            result = target_check_alive(tree, err);
        if (result < 0 || interrupted() || monotonic_usec() >= deadline_usec)
            return result;
        if (taken > 0)
            poll_until(NULL, 0, monotonic_usec() + BATCH_USEC);
        uint64_t search = trace_names_next_search(names, is_holding(trace));
        poll_until(fds, ARRAY_LENGTH(fds), MIN(deadline_usec, search));
    }
}

void trace_catch_up(struct trace *trace)
{
    while (ring_buffer__consume(trace->ring) == -EAGAIN && trace->stopped_usec)
        continue;
    VEC_FOREACH (cgroup, &trace->names.cgroups) {
        if (!cgroup->is_settled) {
            trace_names_search(&trace->names);
            return;
        }
    }
}

int trace_stop(struct trace *trace)
{
    trace->stopped_usec = monotonic_usec();
    program_detach(&trace->program);
    trace_catch_up(trace);
    return deliver(trace);
}

uint64_t trace_lost(const struct trace *trace)
{
    return trace->dropped + program_lost(&trace->program);
}

dev_t trace_disk_number(uint32_t disk)
{
    return makedev(disk >> KERNEL_MINOR_BITS, disk & ((1U << KERNEL_MINOR_BITS) - 1));
}
