/*
 * A trace: one container filter, one ring buffer and one set of names, for any number of probes.
 *
 *     struct probe_run opens = {.probe = &open_probe, .settings = &settings, .on_event = count};
 *     AUTO(trace_close) struct trace_session trace = {0};
 *     trace_add(&trace, &opens);
 *     trace_start(&trace, &scope, err);
 *     trace_wait(&trace, deadline, target, err);
 *     trace_stop(&trace);
 *
 * It needs TRACE_CAPABILITIES, and prints nothing.
 */
#pragma once

#include "base/buffer.h"
#include "trace/probe.h"

/* A zeroed one is closed. It must not be moved once it has a probe. */
struct trace_session {
    /* These may be set before the start. */
    enum hook_kind best_hooks;
    int (*on_pause)(void *context); /* after each run of events; a negative errno ends the wait */
    void *context;

    struct trace_names names;
    uint64_t started_usec, stopped_usec; /* on the monotonic clock */

    struct {
        VEC_OF(struct probe_run *);
    } runs;
    struct ring_buffer *ring;
    struct buffer queue; /* events that wait for their cgroup to get a name */
    size_t queue_start;
    size_t records_taken;
    uint64_t dropped;
    pid_t own_pid;
};

/* Before the start. */
void trace_add(struct trace_session *trace, struct probe_run *run);
/*
 * A probe that cannot start gets the reason as its `problem`, and the others run. This fails only
 * if none runs, and the calls below are harmless then.
 */
int trace_start(struct trace_session *trace, const struct trace_scope *scope, struct error *err);
void trace_close(struct trace_session *trace);

/*
 * Handles events until a moment on the monotonic clock. Returns 0 then or once interrupted(), or
 * the failure of on_pause(). It ends early with STATUS_NO_TARGET when `watched` exits, which may be
 * NULL, or when a scope that is only a process tree does.
 */
int trace_wait(struct trace_session *trace, uint64_t deadline_usec, const struct target *watched,
               struct error *err);
/* Names what can be named now, before totals are read in mid-trace. */
void trace_catch_up(struct trace_session *trace);
/*
 * Detaches, hands over the events that are left, and has each probe read its totals. Returns the
 * failure of on_pause(); a probe's own failure is its `problem`.
 */
int trace_stop(struct trace_session *trace);

/* Events of all probes that found the ring, the queue or a map full. */
uint64_t trace_lost(const struct trace_session *trace);
/* Those of one probe, without the queue's. */
uint64_t probe_lost(const struct probe_run *run);
/* Fails with the probe's problem, if it has one. */
int probe_check(const struct probe_run *run, struct error *err);
