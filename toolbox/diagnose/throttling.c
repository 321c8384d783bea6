#include "diagnose/throttling.h"

#include <math.h>

/* Below this share of the quota, the average alone would not explain any throttling. */
static const double BURSTY_BELOW = 0.8;

struct short_text format_quota(struct cpu_quota quota)
{
    return short_text_of("%s/%s", format_duration(quota.quota_usec.value).text,
                         format_duration(quota.period_usec.value).text);
}

struct short_text format_share(double pct)
{
    if (pct > 0 && pct < 0.1)
        return short_text_of("<0.1%%");
    if (pct > 99.9 && pct < 100)
        return short_text_of(">99.9%%");
    return short_text_of("%s%%", format_decimal(pct, pct < 10 || pct > 99 ? 1 : 0).text);
}

void throttling_describe(struct buffer *out, struct cpu_quota quota,
                         struct cpu_throttling throttling, double used_cores, const char *ancestor)
{
    double cores = cpu_quota_cores(quota);
    buffer_printf(out, "Throttled in %s of periods",
                  format_share(cpu_throttled_pct(throttling)).text);
    if (ancestor)
        buffer_printf(out, " by the quota of %s", ancestor);
    if (isnan(used_cores))
        buffer_printf(out, ": the quota is %s, or %s CPU", format_quota(quota).text,
                      format_decimal(cores, 2).text);
    else if (used_cores < BURSTY_BELOW * cores)
        buffer_printf(out, ": bursts use up %s, though the average is %s of %s CPU",
                      format_quota(quota).text, format_decimal(used_cores, 2).text,
                      format_decimal(cores, 2).text);
    else
        buffer_printf(out, ": %s %s of %s CPU (%s) and wants more",
                      ancestor ? "everything in that cgroup uses" : "it uses",
                      format_decimal(used_cores, 2).text, format_decimal(cores, 2).text,
                      format_quota(quota).text);
}
