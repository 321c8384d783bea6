#include "kernel/resources/io.h"
#include "diagnose/rules/rules.h"

static struct short_text format_rate(enum io_counter counter, uint64_t rate)
{
    return counter <= IO_WRITE_BYTES ? short_text_of("%s/s", format_bytes(rate).text)
                                     : short_text_of("%" PRIu64 " a second", rate);
}

static void check_device(const struct inquiry *inquiry, const struct device_facts *device)
{
    static const char *const keys[] = {"rbps", "wbps", "riops", "wiops"};
    const struct device_facts unused = {
        .counters = {figure_of(0), figure_of(0), figure_of(0), figure_of(0)}};
    const struct device_facts *earlier = &unused;
    VEC_FOREACH (candidate, &inquiry->before->io.devices)
        if (text_equal(candidate->device, device->device))
            earlier = candidate;
    for (int counter = 0; counter < IO_COUNTER_COUNT; counter++) {
        bool is_shared = figure_is_known(device->shared_counters[counter]);
        struct figure moved = figure_delta(earlier->counters[counter], device->counters[counter]);
        /* A limit that others fill is no finding for a container that asks nothing of the disk. */
        if (is_shared && moved.value > 0)
            moved =
                figure_delta(earlier->shared_counters[counter], device->shared_counters[counter]);
        struct figure limit = device->limits[counter];
        double rate = per_second(inquiry, moved);
        if (!(100 * rate >= IO_LIMITED_PCT * figure_to_double(limit)))
            continue;
        raise_finding(
            inquiry, CODE_IO_LIMITED, SEVERITY_WARNING,
            xasprintf("Its %s on %s are held at %s limit of %s",
                      counter == IO_READ_BYTES || counter == IO_READS ? "reads" : "writes",
                      device->device ?: "?", is_shared ? "a parent cgroup's" : "its own",
                      format_rate(counter, limit.value).text),
            xasprintf("%s: %s against %s=%" PRIu64,
                      file_named(inquiry, "io.stat", "blkio.throttle"),
                      format_rate(counter, (uint64_t)fmin(rate, 0x1p63)).text, keys[counter],
                      limit.value),
            "io 5");
    }
}

void check_io(const struct inquiry *inquiry)
{
    if (!cannot_check(inquiry, CODE_IO_LIMITED, PROBLEM(inquiry, io.problem)))
        VEC_FOREACH (device, &inquiry->after->io.devices)
            check_device(inquiry, device);

    /* Under its own limit it waits whatever the disk does. */
    if (has_finding(inquiry, CODE_IO_LIMITED))
        return;
    const struct neighbor_facts *neighbors = &inquiry->incident->neighbors;
    const char *problem = neighbors->problem ?: neighbors->io_problem;
    if (problem) {
        AUTO_FREE char *reason = xasprintf("who delays it cannot be told: %s", problem);
        cannot_check(inquiry, CODE_IO_NEIGHBOR, reason);
    } else if (neighbors->io_culprit) {
        raise_finding(inquiry, CODE_IO_NEIGHBOR, SEVERITY_WARNING,
                      xasprintf("Its I/O on %s waits behind %s, which moved %s in %s",
                                neighbors->io_device ?: "?", neighbors->io_culprit,
                                format_bytes(neighbors->io_culprit_bytes.value).text,
                                format_duration(inquiry->window_usec).text),
                      xasprintf("BPF block_rq_complete: their requests took %s, and its own %s",
                                format_duration(neighbors->io_culprit_usec.value).text,
                                format_duration(neighbors->own_io_usec.value).text),
                      "biolatency -D 5 1");
    }
}
