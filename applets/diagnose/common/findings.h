/* What the text, the Markdown and the HTML page all say of a diagnosis. */
#pragma once

#include "diagnose/diagnosis.h"

/* "Critical", "Warning" or "Info" */
const char *severity_label(enum severity severity);
/* Whether a chain of causes leads from the symptom to this finding, and ends there. */
bool finding_is_symptom_of(const struct finding *symptom, const struct finding *finding);
/* Whether its quotes say more than its summary does. */
bool finding_quotes_more(const struct finding *finding);
/* For a diagnosis that has no warning. */
const char *quiet_summary(const struct diagnosis *diagnosis);

struct rule_group {
    const char *reason; /* why they are unchecked; NULL for those that were checked */
    struct string_list codes;
};

/* The first group is of the rules that were checked, even if there are none. */
struct rule_groups {
    VEC_OF(struct rule_group);
};

void group_rules_by_reason(const struct diagnosis *diagnosis, struct rule_groups *groups);
void rule_groups_free(struct rule_groups *groups);
