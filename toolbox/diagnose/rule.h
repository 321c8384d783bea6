/*
 * A rule is one file in rules/, with one descriptor:
 *
 *     DEFINE_RULE(pids_limit) = {.code = "pids_limit", .needs = NEEDS(&evidence_pids), ...};
 *
 * The engine lists it as unchecked when its evidence is missing, and ranks it above what it
 * explains.
 */
#pragma once

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/diagnosis.h"
#include "diagnose/phrases.h"
#include "evidence/evidence.h"

struct inquiry;

struct rule {
    const char *code;
    const char *summary; /* what it finds, in lower case */
    const char *advice;  /* what to change after a warning, unless it calls advise() */
    /* Findings of one severity come in this order. A rule without one comes last. */
    int order;
    const struct evidence_kind *const *needs; /* ends with NULL */
    const char *const *explains;              /* codes; ends with NULL */
    const char *unless;       /* a code that, once it is found, makes this rule meaningless */
    bool needs_window;        /* it judges what changed, or stayed the same, between two samples */
    bool rises_with_symptoms; /* its `info` is as bad as any finding that it explains */
    bool is_essential;        /* while it is unchecked, "nothing found" says little */
    const char *check_label;  /* `check` runs the rules that have one, and prints it */
    void (*check)(const struct inquiry *inquiry);
};

#define NEEDS(...) ((const struct evidence_kind *const[]){__VA_ARGS__, NULL})
#define CODES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* For CODES(). */
#define SYMPTOMS_OF_SLOWNESS                                                                       \
    "accept_stalled", "listen_overflow", "socket_drops", "socket_unread", "unhealthy"
#define SYMPTOMS_OF_A_HANG SYMPTOMS_OF_SLOWNESS, "close_wait_leak", "fd_growth", "thread_growth"

#define DEFINE_RULE(identifier)                                                                    \
    static const struct rule rule_##identifier;                                                    \
    REGISTER(rules, rule_##identifier);                                                            \
    static const struct rule rule_##identifier

/* Every rule, each cause before what it explains. */
const struct rule *const *rules_in_order(size_t *count);
bool rule_explains(const struct rule *cause, const struct rule *symptom);

struct process_index;

/* What one rule is given. */
struct inquiry {
    const struct rule *rule;
    const struct criteria *criteria; /* NULL for `why` */
    const struct incident *incident;
    const struct identity *identity;
    const struct window *window;
    /* The last sample that has a process alive. It is the first if the container exited. */
    const struct sample *now;
    enum window_end now_end;
    const struct sample *moved;

    struct diagnosis *diagnosis;
    struct process_index *processes;
};

/* The struct of a kind of evidence, now and at the start of the window. */
#define NOW(inquiry, name) EVIDENCE_AT((inquiry)->incident, name, (inquiry)->now_end)
#define EARLIER(inquiry, name) EVIDENCE_AT((inquiry)->incident, name, AT_START)

/* Takes over the summary and the evidence. `next` is what follows the container's name. */
void raise_finding(const struct inquiry *inquiry, enum severity severity, char *summary,
                   char *evidence, const char *next);
/* Says what to change, for the finding that was raised last. */
void advise(const struct inquiry *inquiry, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds to the summary of that finding. */
void extend_summary(const struct inquiry *inquiry, const char *text);
/* Keeps for JSON the path of the cgroup whose limit that finding is about. */
void name_limiting_cgroup(const struct inquiry *inquiry, const char *path);
/* Says which process that finding is about. It then explains no finding about another. */
void concerns_process(const struct inquiry *inquiry, struct figure pid);
/* Adds a line to the finding that was raised last. NULL adds none. */
void quote_line(const struct inquiry *inquiry, const char *line);
/* For a blind spot of the rule's own. Does nothing, and returns false, if the reason is NULL. */
bool cannot_check(const struct inquiry *inquiry, const char *reason);
/* Whether this rule has raised a warning or worse. */
bool has_warned(const struct inquiry *inquiry);

/* "?" if the process is not known. */
const char *comm_of(const struct inquiry *inquiry, struct figure pid);
/* A standby waits just as a blocked program does, so only a name can tell. It may be NULL. */
bool name_suggests_standby(const char *name);

struct tally {
    pid_t pid;
    size_t count;
};

/* Sorts the list. */
struct tally commonest_pid(struct pid_list *pids);

/* Whether it runs now, but has restarted twice or more, and just now after a short run. */
bool is_restarting_often(const struct inquiry *inquiry);

/* Thresholds that several rules share, in percent. Each rule's own are at the top of its file. */
enum {
    STALL_WARNING_PCT = 10, /* of the window, waiting for CPU, memory or I/O */
    STALL_CRITICAL_PCT = 50,
    TABLE_WARNING_PCT = 90, /* of ports or conntrack entries */
    TABLE_CRITICAL_PCT = 99,
};

#define LOOP_RECENT_USEC (120 * USEC_PER_SEC)
#define LOOP_RESTARTS 2

/* NAN if either is unknown, and no comparison with NAN is true. */
static inline double pct_of(struct figure part, struct figure whole)
{
    return 100 * figure_ratio(part, whole);
}

static inline double pct_of_window(const struct inquiry *inquiry, struct figure usec)
{
    return 100 * window_share(inquiry->window, usec);
}

static inline bool is_above_zero(struct figure figure)
{
    return figure_is_known(figure) && figure.value > 0;
}

static inline enum severity critical_if(bool is_critical)
{
    return is_critical ? SEVERITY_CRITICAL : SEVERITY_WARNING;
}

/* "v2" has its own file names; "hybrid" has v1's for everything but pressure. */
static inline const char *file_named(const struct inquiry *inquiry, const char *v2, const char *v1)
{
    return text_equal(inquiry->identity->cgroup_layout, "v2") ? v2 : v1;
}
