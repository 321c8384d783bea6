/* A running trace: a loaded program, the names of the cgroups that it meets, and the event loop. */
#pragma once

#include "base/buffer.h"
#include "bpf/loader.h"
#include "trace/names.h"

/* Both may be NULL, for a tracer that only keeps totals in maps. */
struct trace_consumer {
    void *context;
    /* In the order that they happened. Events outside the scope can be among them. */
    void (*on_event)(void *context, const struct record_head *event, size_t size);
    /* After each run of events. A negative errno ends the trace. */
    int (*on_pause)(void *context);
};

/* A zeroed one is closed. An open one must not be moved. */
struct trace {
    struct trace_names names;
    struct loaded_program program;
    struct trace_consumer consumer;
    uint64_t started_usec, stopped_usec; /* on the monotonic clock */

    struct ring_buffer *ring;
    struct buffer queue; /* events that wait for their cgroup to get a name */
    size_t queue_start;
    size_t records_taken;
    uint64_t dropped;
};

int trace_open(struct trace *trace, const struct trace_scope *scope,
               const struct trace_program *program, struct error *err);
void trace_close(struct trace *trace);

/*
 * Handles events until a moment on the monotonic clock. Returns 0 then or once interrupted(), the
 * consumer's failure, or STATUS_NO_TARGET when a target that is only a process tree has exited.
 */
int trace_run_until(struct trace *trace, uint64_t deadline_usec, struct error *err);
/* Names what can be named now, before totals are read in mid-trace. */
void trace_catch_up(struct trace *trace);
/* Detaches, and hands over the events that are left. The maps stay readable. */
int trace_stop(struct trace *trace);

uint64_t trace_lost(const struct trace *trace);

/* From the kernel's encoding, which BPF sees. */
dev_t trace_disk_number(uint32_t disk);
