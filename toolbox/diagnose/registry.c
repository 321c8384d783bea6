#include "diagnose/rule.h"

DECLARE_REGISTRY(rules, const struct rule);

static int compare_rules(const void *a, const void *b)
{
    const struct rule *first = *(const struct rule *const *)a;
    const struct rule *second = *(const struct rule *const *)b;
    return COMPARE(first->order ?: INT32_MAX, second->order ?: INT32_MAX)
               ?: strcmp(first->code, second->code);
}

bool rule_explains(const struct rule *cause, const struct rule *symptom)
{
    for (const char *const *code = cause->explains; code && *code; code++)
        if (text_equal(*code, symptom->code))
            return true;
    return false;
}

const struct rule *const *rules_in_order(size_t *count)
{
    static struct {
        VEC_OF(const struct rule *);
    } rules;
    *count = rules.count;
    if (rules.count > 0)
        return rules.items;
    REGISTRY_FOREACH (rule, rules)
        VEC_PUSH(&rules, *rule);
    VEC_SORT(&rules, compare_rules);
    /* Each cause moves up to just before its first symptom, and so may meet causes of its own. */
    bool has_moved = true;
    for (size_t pass = 0; has_moved && pass < rules.count; pass++) {
        has_moved = false;
        for (size_t at = 1; at < rules.count; at++) {
            const struct rule *cause = rules.items[at];
            size_t to = 0;
            while (to < at && !rule_explains(cause, rules.items[to]))
                to++;
            memmove(&rules.items[to + 1], &rules.items[to], (at - to) * sizeof(cause));
            rules.items[to] = cause;
            has_moved |= to != at;
        }
    }
    *count = rules.count;
    return rules.items;
}
