/* PID 1 of the view. */
#pragma once

#include "shell/view/plan.h"

enum view_event {
    VIEW_READY,  /* nothing that can block is left to set up */
    VIEW_FAILED, /* `error` says why */
    VIEW_ENDED,  /* `status` is busybox's */
};

/* Init's own exit is no use as a report: it waits for every process, even one that is stuck. */
struct view_report {
    enum view_event event;
    int status;
    struct error error;
};

/* Called in a new child, whose descriptors 0-2 are what busybox is to get. */
_Noreturn void view_init(const struct view_plan *plan, int report_fd);

/* Allows only the system calls that file and text tools need. */
int view_filter_system_calls(void);
