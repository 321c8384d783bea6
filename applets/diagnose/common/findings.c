#include "applets/diagnose/common/findings.h"

#include "base/text.h"

const char *severity_label(enum severity severity)
{
    static const char *const labels[] = {"Critical", "Warning", "Info"};
    return labels[severity];
}

bool finding_is_symptom_of(const struct finding *symptom, const struct finding *finding)
{
    return symptom->cause && finding_root_cause(symptom) == finding;
}

bool finding_quotes_more(const struct finding *finding)
{
    const struct string_list *quotes = &finding->quotes;
    return quotes->count > 1 || (quotes->count == 1 && !strstr(finding->summary, quotes->items[0]));
}

const char *quiet_summary(const struct diagnosis *diagnosis)
{
    return diagnosis->is_blind ? "Nothing found, but its CPU or memory could not be checked"
                               : "Nothing wrong in what was checked";
}

static struct rule_group *group_for(struct rule_groups *groups, const char *reason)
{
    VEC_FOREACH (group, groups)
        if (group->reason == reason || text_equal(group->reason, reason))
            return group;
    struct rule_group *added = VEC_ADD(groups);
    added->reason = reason;
    return added;
}

void group_rules_by_reason(const struct diagnosis *diagnosis, struct rule_groups *groups)
{
    group_for(groups, NULL);
    VEC_FOREACH (outcome, &diagnosis->outcomes)
        string_list_add(&group_for(groups, outcome->unchecked)->codes, outcome->code);
}

void rule_groups_free(struct rule_groups *groups)
{
    VEC_FOREACH (group, groups)
        string_list_free(&group->codes);
    VEC_FREE(groups);
}
