#include "sample/figures.h"

#include "base/text.h"
#include "kernel/resources/cpu.h"

double cpu_level_cores(const struct cpu_level *level)
{
    return cpu_quota_cores((struct cpu_quota){level->quota_usec, level->period_usec});
}

double cpu_throttled_pct(const struct cpu_level *level)
{
    /* The two counters move without a common lock, so a reading can fall between them. */
    return 100 * figure_ratio(figure_min(level->throttled_periods, level->periods), level->periods);
}

const struct cpu_level *cpu_level_of(const struct cpu_sample *cpu, const char *cgroup)
{
    VEC_FOREACH (level, &cpu->levels)
        if (text_equal(level->cgroup, cgroup))
            return level;
    VEC_FOREACH (level, &cpu->unlimited_levels)
        if (text_equal(level->cgroup, cgroup))
            return level;
    return NULL;
}

const struct cpu_level *cpu_tightest_level(const struct cpu_sample *cpu)
{
    static const struct cpu_level unknown;
    const struct cpu_level *tightest = NULL;
    VEC_FOREACH (level, &cpu->levels) {
        if (isnan(cpu_level_cores(level)))
            return level;
        if (!tightest || cpu_level_cores(level) < cpu_level_cores(tightest))
            tightest = level;
    }
    return tightest ?: cpu_level_of(cpu, cpu->cgroup) ?: &unknown;
}

/* Not the share: two periods out of three at start-up would outrank hours of throttling. */
static double throttled_span(const struct cpu_level *level)
{
    double span = figure_to_double(level->throttled_periods) * figure_to_double(level->period_usec);
    return figure_is_known(level->quota_usec) && !isnan(span) ? span : 0;
}

const struct cpu_level *cpu_throttling_level(const struct cpu_sample *cpu)
{
    const struct cpu_level *worst = cpu_tightest_level(cpu);
    VEC_FOREACH (level, &cpu->levels)
        if (throttled_span(level) > throttled_span(worst))
            worst = level;
    return worst;
}

double cpu_capacity(const struct cpu_sample *cpu, const char **limited_by)
{
    const struct cpu_level *level = cpu_tightest_level(cpu);
    if (cpu->cpuset_by && figure_to_double(cpu->cpuset_count) < cpu_level_cores(level)) {
        *limited_by = cpu->cpuset_by;
        return figure_to_double(cpu->cpuset_count);
    }
    *limited_by = figure_is_known(level->quota_usec) ? level->cgroup : NULL;
    return cpu_level_cores(level);
}

bool memory_remainder(const struct memory_sample *memory, int64_t *bytes)
{
    /* What this kernel does not break out is left in the remainder. */
    struct figure named = figure_add(memory->anon_bytes, memory->file_bytes);
    named = figure_add(named, figure_or_zero(memory->kernel_bytes));
    named = figure_add(named, figure_or_zero(memory->sock_bytes));
    if (!figure_is_known(named) || !figure_is_known(memory->current_bytes))
        return false;
    *bytes = (int64_t)(memory->current_bytes.value - named.value);
    return true;
}

struct device_column device_column(const struct device_sample *device, enum io_counter counter)
{
    struct device_sample *of = (struct device_sample *)device;
    return (struct device_column[]){
        [IO_READ_BYTES] = {&of->read_bytes, &of->limit_rbps, &of->shared_read_bytes,
                           &of->rbps_set_by},
        [IO_WRITE_BYTES] = {&of->write_bytes, &of->limit_wbps, &of->shared_write_bytes,
                            &of->wbps_set_by},
        [IO_READS] = {&of->reads, &of->limit_riops, &of->shared_reads, &of->riops_set_by},
        [IO_WRITES] = {&of->writes, &of->limit_wiops, &of->shared_writes, &of->wiops_set_by},
    }[counter];
}

const char *io_limit_name(enum io_counter counter)
{
    static const char *const names[] = {"rbps", "wbps", "riops", "wiops"};
    return names[counter];
}

struct figure io_total(const struct io_sample *io, enum io_counter counter)
{
    struct figure total = io->counters_problem ? UNKNOWN_FIGURE : figure_of(0);
    VEC_FOREACH (device, &io->devices)
        if (!device->beneath)
            total = figure_add(total, *device_column(device, counter).count);
    return total;
}
