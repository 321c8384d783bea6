/* What the tracing applets share: options, the lines on stderr, and the start of each row. */
#pragma once

#include "base/units.h"
#include "cli/options.h"
#include "trace/trace.h"

enum {
    OPTION_DURATION = LONG_ONLY,
    OPTION_HOST,
    OPTION_PROBES,
    FIRST_TRACER_OPTION,
};

/* clang-format off */
#define DURATION_OPTION {OPTION_DURATION, "duration", "DURATION", "stop after this long"}
#define HOST_OPTION {OPTION_HOST, "host", NULL, "with no target, also what runs in no container"}
#define PROBES_OPTION {OPTION_PROBES, "probes", "KIND", "the best to try: fentry, kprobe or none"}
/* clang-format on */

#define TRACER_FLAGS (APPLET_COVERS_ALL | APPLET_ACCEPTS_STOPPED)

struct tracer {
    struct invocation *call;
    const char *subject;    /* what is traced, for stderr: "execs" */
    uint64_t duration_usec; /* 0 for no end; --duration replaces it */

    /* For a tracer that prints events. */
    void *context;
    bool shows_clock, shows_elapsed;
    uint64_t only_pid; /* as the rows show it; 0 for all */
    /* Gets the events in the scope, or all of them if `filters_itself`. */
    void (*print)(struct tracer *tracer, const struct task_event *event, size_t size);
    bool filters_itself;

    struct trace trace;
    uint64_t deadline_usec;
    uint64_t rows;
    uint64_t lost_reported, lost_checked_usec;
    int64_t clock_offset_usec;
    pid_t own_pid;
};

#define AUTO_TRACER AUTO(tracer_close)

/* Reads the options above, and attaches. */
int tracer_open(struct tracer *tracer, struct trace_program *program);
void tracer_close(struct tracer *tracer);
/* Says on stderr that the trace has begun. From here on Ctrl-C ends it with its results. */
void tracer_announce(struct tracer *tracer);
void announce_tracing(const struct invocation *call, const char *subject, uint64_t duration_usec);
/* Warns of what makes the results incomplete. */
void warn_of_gaps(const struct trace *trace, uint64_t lost);

/* Announces, prints the header and then events until the end, and sums up on stderr. */
int tracer_stream(struct tracer *tracer, const char *header);

/* The event's container, or NULL. */
const struct trace_owner *tracer_owner(const struct tracer *tracer, const struct task_event *event);
/* The number that the event's container sees. */
struct value tracer_pid(const struct tracer *tracer, const struct task_event *event,
                        const struct traced_pids *pids);
struct short_text tracer_comm(const struct traced_task *task);
/* A value as a table would show it. */
struct short_text tracer_cell(struct value value);

/* Writes the time and container columns; or opens the JSON object, with the keys that all have. */
void tracer_begin_row(struct tracer *tracer, const struct task_event *event);
/* The same for a row about another container than the event's, and then with no process. */
void tracer_begin_row_of(struct tracer *tracer, const struct task_event *event,
                         const struct trace_owner *owner);
void tracer_end_row(struct tracer *tracer);
/* A text column and the space after it; negative pads on the right. */
void tracer_column(struct tracer *tracer, int width, const char *text);

/* "12:00:05" in local time, of microseconds since the epoch. */
struct short_text format_clock(uint64_t usec);
/* RFC 3339 with microseconds. */
struct short_text format_precise_timestamp(uint64_t usec);
