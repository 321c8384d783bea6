#include "applets/common/languages.h"

#include "output/record.h"

bool languages_begin(struct output *out, const char *key, const struct language_list *list)
{
    if (list->problem)
        output_explain_unknown(out, "%s", list->problem);
    VEC_FOREACH (running, list)
        if (*running->report.problem)
            output_explain_unknown(out, "PID %d: %s", running->pid, running->report.problem);
    if (list->problem && list->count == 0) {
        record_field(out, key, UNKNOWN_VALUE);
        return false;
    }
    return true;
}
