/*
 * A kind of evidence is one thing that a rule can need. Its header lists its fields, from which
 * follow how a bundle stores it and reads it back, and its descriptor says how it is gathered:
 *
 *     DEFINE_EVIDENCE(mounts, .is_sampled = true, .gather = gather);
 */
#pragma once

#include "base/registry.h"
#include "evidence/incident.h"

#define NO_PROCESS_ALIVE "no process is alive"

enum {
    EVIDENCE_SIZE_MAX = 1024
};

struct gathering;
struct trace_session;

struct evidence_kind {
    const char *name;

    /* A kind has either fields of its own, */
    const struct field *(*fields)(void);
    size_t size;
    /* or is a part of the sample or of another kind. */
    unsigned sample_parts;
    const struct evidence_kind *part_of;

    bool is_at_both_ends; /* of the window, and not only after it */
    /* It is gathered once, soon after the window has begun, where its cost adds no time. */
    bool is_mid_window;
    /*
     * It takes stacks, or a trace of calls or packets. That slows the whole host a little, so it is
     * gathered only for one named container.
     */
    bool is_deep;
    /* Fills in the zeroed struct for one live container. */
    void (*gather)(struct gathering *gathering, void *evidence);
    /*
     * For what is traced: adds its probes to the one session of all kinds and containers. gather()
     * is given what this returns once the session has stopped, and close() frees it.
     */
    void *(*start)(struct trace_session *trace);
    void (*close)(void *started);
    /* Under gVisor or Kata it is not gathered, since the host would see only the sandbox. */
    bool is_inside_sandbox;

    /*
     * A bundle has it under its name. Those of the first format stand instead among the members of
     * this object of a sample, or of the sample itself for "".
     */
    const char *stored_within;

    /* Why it is missing, in whole or in part, or NULL. Without this, its first problem field. */
    const char *(*problem)(const struct incident *incident, enum window_end end);
    const char *consequence; /* goes before that sentence, if set */
    bool is_usable_in_part;  /* rules run on what there is, though they count as unchecked */
    /* It can be there when no process is alive, and is gathered once the ending is on record. */
    bool outlives_process;
    bool is_on_request; /* see observation.extra */
};

struct evidence_kinds {
    VEC_OF(const struct evidence_kind *);
};

/* For a kind whose header has DEFINE_STRUCT(NAME_evidence, ...). */
#define DEFINE_EVIDENCE(identifier, ...)                                                           \
    _Static_assert(sizeof(struct identifier##_evidence) <= EVIDENCE_SIZE_MAX, "too large");        \
    const struct evidence_kind evidence_##identifier = {.name = #identifier,                       \
                                                        .fields = identifier##_evidence_fields,    \
                                                        .size =                                    \
                                                            sizeof(struct identifier##_evidence),  \
                                                        __VA_ARGS__};                              \
    REGISTER(evidence, evidence_##identifier)

/* Whether --no-trace leaves it out. */
static inline bool evidence_is_traced(const struct evidence_kind *kind)
{
    return kind->start || kind->is_deep;
}

/* Adds every kind that has fields of its own. */
void evidence_list_all(struct evidence_kinds *kinds);
/* Adds the kind, or the one that it is a part of, unless that is there. */
void evidence_list_add(struct evidence_kinds *kinds, const struct evidence_kind *kind);

/* Why it is missing at that end of the window, in whole or in part; NULL if it is all there. */
const char *evidence_problem(const struct incident *incident, const struct evidence_kind *kind,
                             enum window_end end);
