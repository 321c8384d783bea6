/* Keeps the list of runs in step with the containers that start and end. */
#pragma once

#include "applets/diagnose/record/changes.h"
#include "applets/diagnose/record/endings.h"
#include "trace/probes/exit/lives.h"

/* It must not be moved while it is open. */
struct census {
    struct watched_list runs;
    struct frames *frames;
    struct roster roster;
    struct cgroup_pool pool;
    struct lives lives;
    struct acquaintances known;
    struct endings endings;

    uint64_t opened_ticks_usec; /* since boot */
    uint64_t listed_usec;       /* since the epoch */
    /* These are on the monotonic clock. */
    uint64_t list_due_usec, list_until_usec, list_allowed_usec;
    uint64_t daemon_hung_usec;
    struct {
        VEC_OF(struct pollfd);
    } fds;
};

/* Yields the reason if it must do without BPF. It is open in either case. */
int census_open(struct census *census, const struct host *host, struct frames *frames,
                struct error *err);
void census_close(struct census *census);

/* Waits for starts and exits and records them, until the deadline or an interrupt. */
void census_wait(struct census *census, uint64_t deadline_usec);
/* Before a round: looks for what BPF does not report, such as a rename. */
void census_catch_up(struct census *census);

/* Samples the run, and adds it to the open frame. Does nothing if it has just exited. */
void census_record(struct census *census, struct watched *watched);
void census_read_health(struct census *census, struct watched *watched);
