#pragma once

#include "store/archive.h"

struct recorder_settings {
    const char *path; /* NULL for the usual directory */
    uint64_t interval_usec, max_bytes;
    uint64_t duration_usec; /* 0 for no end */
};

/* Until that duration is over, or a signal says to stop. It fails only at the start or the end. */
int recorder_run(const struct host *host, const struct recorder_settings *settings,
                 struct error *err);
