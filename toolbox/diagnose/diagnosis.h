/* What the rules make of an incident. They read nothing else. */
#pragma once

#include "diagnose/finding.h"
#include "evidence/evidence.h"

/* How `check` differs from `why`: it runs only some rules, and each either fails or passes. */
struct criteria {
    double throttled_pct; /* a container fails above this share of periods, */
    uint64_t min_periods; /* once there are more periods than this */
    bool is_min_periods_given;
    bool covers_life; /* there is one sample, and its counters are judged as they stand */
};

struct outcome {
    const struct rule *rule;
    const char *code;
    char *unchecked; /* why; NULL if it was checked */
};

struct diagnosis {
    struct finding_list findings; /* worst first */
    struct {
        VEC_OF(struct outcome);
    } outcomes;    /* one for each rule that was asked */
    bool is_blind; /* CPU or memory could not be checked, so "nothing found" says little */
};

/* The criteria are NULL for `why`. */
void diagnose(const struct incident *incident, const struct criteria *criteria,
              struct diagnosis *diagnosis);

struct rule_list {
    VEC_OF(const struct rule *);
};

/* As for `why`, with only these rules, which are in the order of rules_in_order(). */
void diagnose_with(const struct incident *incident, const struct rule_list *rules,
                   struct diagnosis *diagnosis);
void diagnosis_free(struct diagnosis *diagnosis);

/* Adds the evidence that diagnose() needs with these criteria. */
void diagnosis_list_needs(const struct criteria *criteria, struct evidence_kinds *kinds);

/* Whether some finding is a warning or worse. */
bool diagnosis_has_warning(const struct diagnosis *diagnosis);
bool diagnosis_warns_of(const struct diagnosis *diagnosis, const char *code);
