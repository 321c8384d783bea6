#include "diagnose/hot_spots.h"

#include "base/intern.h"
#include "diagnose/rule.h"

enum {
    WEIGHT_MIN = 3,
    MOSTLY_PCT = 50,
};

struct function_total {
    const struct code_spot *heaviest;
    double weight;
};

struct hot_spot hottest_spot(const struct cpu_profile_evidence *profile, struct figure pid,
                             struct figure host_tid)
{
    AUTO(intern_free) struct intern_pool names = {0};
    struct {
        VEC_OF(struct function_total);
    } functions = {0};
    struct function_total best = {0};
    double total = 0;
    VEC_FOREACH (spot, &profile->spots) {
        if ((figure_is_known(pid) && spot->pid.value != pid.value) ||
            (figure_is_known(host_tid) && spot->host_tid.value != host_tid.value))
            continue;
        total += (double)spot->weight.value;
        if (!spot->function)
            continue;
        uint32_t number = intern(&names, spot->function, strlen(spot->function));
        if (number >= functions.count)
            VEC_PUSH(&functions, {.heaviest = spot});
        struct function_total *function = &functions.items[number];
        function->weight += (double)spot->weight.value;
        if (function->weight > best.weight)
            best = *function;
    }
    VEC_FREE(&functions);
    return best.weight < WEIGHT_MIN ? (struct hot_spot){0}
                                    : (struct hot_spot){best.heaviest, 100 * best.weight / total};
}

void hot_spot_describe(struct buffer *summary, struct hot_spot hot)
{
    const struct code_spot *spot = hot.spot;
    if (!spot)
        return;
    if (hot.pct >= MOSTLY_PCT)
        buffer_printf(summary, ", mostly in %s", spot->function);
    else
        buffer_printf(summary, ", the largest part (%s) in %s", SHARE(hot.pct), spot->function);
    if (spot->file && figure_is_known(spot->line)) {
        const char *slash = strrchr(spot->file, '/');
        buffer_printf(summary, " (%s:%s)", slash ? slash + 1 : spot->file, COUNT(spot->line));
    }
    if (spot->innermost)
        buffer_printf(summary, ", which calls %s", spot->innermost);
}

void hot_spot_cite(struct buffer *evidence, const char *source, struct hot_spot hot)
{
    if (hot.spot)
        buffer_printf(evidence, "; %s: %s in %s%s%s", source, SHARE(hot.pct), hot.spot->function,
                      hot.spot->callers ? " < " : "", hot.spot->callers ?: "");
}
