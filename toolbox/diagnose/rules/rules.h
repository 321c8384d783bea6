/* What the rules in this folder share. A bundle may hold anything, so any text may be NULL. */
#pragma once

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "diagnose/diagnosis.h"
#include "diagnose/rules/thresholds.h"
#include "diagnose/throttling.h"

struct inquiry {
    const struct incident *incident;
    const struct snapshot *before, *after;
    uint64_t window_usec;
    struct diagnosis *diagnosis;
    struct {
        VEC_OF(struct process_facts);
    } by_pid; /* shallow copies of those after the window */
};

void check_cpu(const struct inquiry *inquiry);
void check_memory(const struct inquiry *inquiry);
void check_io(const struct inquiry *inquiry);
void check_processes(const struct inquiry *inquiry);
void check_files(const struct inquiry *inquiry);
void check_sockets(const struct inquiry *inquiry);
void check_network(const struct inquiry *inquiry);
void check_lifecycle(const struct inquiry *inquiry);

/* Takes over the summary and the evidence. `next` is what follows the container's name. */
void raise_finding(const struct inquiry *inquiry, enum code code, enum severity severity,
                   char *summary, char *evidence, const char *next);
/* Does nothing, and returns false, if the reason is NULL. */
bool cannot_check(const struct inquiry *inquiry, enum code code, const char *reason);
/* A warning or worse, from a rule that ran earlier. */
bool has_finding(const struct inquiry *inquiry, enum code code);
const char *comm_of(const struct inquiry *inquiry, struct figure pid);

struct tally {
    pid_t pid;
    size_t count;
};

/* Sorts the list. */
struct tally commonest_pid(struct pid_list *pids);

#define PROBLEM(inquiry, member) ((inquiry)->after->member ?: (inquiry)->before->member)
#define MOVED(inquiry, member) figure_delta((inquiry)->before->member, (inquiry)->after->member)

static inline double pct_of(struct figure part, struct figure whole)
{
    return 100 * figure_ratio(part, whole);
}

static inline double pct_of_window(const struct inquiry *inquiry, struct figure usec)
{
    return pct_of(usec, figure_of(inquiry->window_usec));
}

static inline double per_second(const struct inquiry *inquiry, struct figure moved)
{
    return figure_ratio(moved, figure_of(inquiry->window_usec)) * (double)USEC_PER_SEC;
}

static inline enum severity critical_if(bool is_critical)
{
    return is_critical ? SEVERITY_CRITICAL : SEVERITY_WARNING;
}

/* "v2" has its own file names; "hybrid" has v1's for everything but pressure. */
static inline const char *file_named(const struct inquiry *inquiry, const char *v2, const char *v1)
{
    return text_equal(inquiry->incident->identity.cgroup_layout, "v2") ? v2 : v1;
}
