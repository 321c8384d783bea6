/*
 * Gathers the kinds that are `is_mid_window` from one container, each in a worker of its own. So
 * their costs overlap with the window, and one that blocks holds up neither the probes nor the
 * rest.
 */
#pragma once

#include "evidence/gathering.h"

struct mid_window {
    struct evidence_kinds kinds;
    const struct subject *subject;
    struct incident *incident;
    bool profiles_any_use;
    uint64_t window_usec;
    /* Watches the window in the caller, and calls mid_window_end() when that is over. */
    void (*meanwhile)(void *context);
    void *context;

    uint64_t deadline_usec;
    int stop_fd;
};

void mid_window_run(struct mid_window *work);
/* Tells the workers to finish. */
void mid_window_end(const struct mid_window *work);
