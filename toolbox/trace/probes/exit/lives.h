/*
 * Tells at once when a container may have started, and how a container's first process ended. It
 * runs for months, so it has no trace session, which keeps the name of every cgroup that it has
 * met.
 */
#pragma once

#include "trace/probes/exit/exit.h"

/* A zeroed one is closed. It must not be moved while it is open. */
struct lives {
    /* The caller sets these. The id is of a cgroup of `controller`. */
    void (*on_start)(void *context, uint64_t cgroup_id, pid_t host_pid);
    void (*on_exit)(void *context, const struct exit_record *record);
    void *context;

    enum cgroup_controller controller;
    struct loaded_program program;
    struct ring_buffer *ring;
};

/* After a failure the other calls do nothing. */
int lives_open(struct lives *lives, const struct host *host, struct error *err);
void lives_close(struct lives *lives);

/* It is readable when lives_take() has something to report. -1 if it is not open. */
int lives_fd(const struct lives *lives);
void lives_take(struct lives *lives);

/* Needed only for a first process that is not PID 1 of its namespace. */
void lives_watch(const struct lives *lives, pid_t host_pid, bool is_watched);

static inline uint64_t lives_cgroup_id(uint64_t key)
{
    return key / ROLE_COUNT;
}
