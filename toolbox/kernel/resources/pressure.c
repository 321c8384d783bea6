#include "kernel/resources/pressure.h"

#include "base/text.h"
#include "base/units.h"

const char *pressure_resource_name(enum pressure_resource resource)
{
    static const char *const names[] = {"cpu", "memory", "io"};
    return names[resource];
}

static const char *find_in_line(const char *line, const char *key)
{
    const char *found = line ? memmem(line, strcspn(line, "\n"), key, strlen(key)) : NULL;
    return found ? found + strlen(key) : NULL;
}

/* The kernel writes exactly two decimals. */
static double parse_average(const char *text)
{
    uint64_t whole;
    if (!text || scan_u64(&text, &whole) < 0 || *text != '.' || strspn(text + 1, "0123456789") != 2)
        return NAN;
    return (double)whole + ((text[1] - '0') * 10 + (text[2] - '0')) / 100.0;
}

static struct stall parse_stall(const char *line)
{
    return (struct stall){
        .avg10 = parse_average(find_in_line(line, "avg10=")),
        .avg60 = parse_average(find_in_line(line, "avg60=")),
        .avg300 = parse_average(find_in_line(line, "avg300=")),
        .total_usec = figure_parse(find_in_line(line, "total=")),
    };
}

struct pressure pressure_parse(const char *text)
{
    return (struct pressure){parse_stall(text_find_key(text, "some")),
                             parse_stall(text_find_key(text, "full"))};
}

int pressure_read(const struct cgroup *cgroup, enum pressure_resource resource,
                  struct pressure *pressure, struct error *err)
{
    static const char *const files[] = {"cpu.pressure", "memory.pressure", "io.pressure"};
    AUTO_BUFFER struct buffer text = {0};
    int result = cgroup_read(cgroup, files[resource], &text, err);
    *pressure = pressure_parse(result < 0 ? "" : buffer_text(&text));
    if (result == -EOPNOTSUPP || cgroup_lacks_file(cgroup, result)) {
        error_record(err, STATUS_CANNOT_MEASURE, 0,
                     "the kernel keeps no pressure figures for cgroup %s; it takes psi=1 at boot, "
                     "and 1 in cgroup.pressure",
                     cgroup->path);
        return -EOPNOTSUPP;
    }
    if (result == 0 && !figure_is_known(pressure->some.total_usec))
        return cgroup_fail_malformed(cgroup, files[resource], err);
    return result;
}

double stall_pct(struct stall before, struct stall after, uint64_t elapsed_usec)
{
    /* Our clock and the kernel's are read a moment apart. */
    struct figure elapsed = figure_of(elapsed_usec);
    struct figure stalled = figure_delta(before.total_usec, after.total_usec);
    return 100 * figure_ratio(figure_min(stalled, elapsed), elapsed);
}
