#include "base/alloc.h"
#include "base/text.h"
#include "sample/figures.h"
#include "sample/sampler.h"

static struct figure read_shared_counter(const struct cgroup_chain *chain,
                                         const struct io_device *device, enum io_counter counter,
                                         char **problem)
{
    VEC_FOREACH (level, chain) {
        if (!text_equal(level->path, device->limited_by[counter]) ||
            !level_is_ancestor(chain, level).value)
            continue;
        struct error err;
        AUTO(io_devices_free) struct io_devices there = {0};
        int result = io_counters_read(level, &there, &err);
        note_problem(problem, result, &err);
        const struct io_device *same = io_devices_find(&there, device->number);
        return result < 0 ? UNKNOWN_FIGURE : same ? same->counters[counter] : figure_of(0);
    }
    return UNKNOWN_FIGURE;
}

void sampler_read_io(struct sampler *sampler, struct io_sample *io)
{
    const struct cgroup_chain *chain = &sampler->io.levels;
    struct error err;
    AUTO(io_devices_free) struct io_devices devices = {0};
    if ((sampler->parts & SAMPLE_IO) && sampled_cgroup(&sampler->io, &io->counters_problem))
        note_problem(&io->counters_problem, io_counters_read(chain->items, &devices, &err), &err);
    if ((sampler->parts & SAMPLE_IO_LIMITS) && sampled_cgroup(&sampler->io, &io->problem))
        note_problem(&io->problem, io_limits_read(chain, &devices, &err), &err);

    VEC_FOREACH (device, &devices) {
        const struct io_device *above = io_device_above(&devices, device, &sampler->disks);
        struct device_sample *sampled = VEC_ADD(&io->devices);
        sampled->device = xstrdup(block_device_name(&sampler->disks, device->number));
        sampled->beneath =
            above ? xstrdup(block_device_name(&sampler->disks, above->number)) : NULL;
        for (int counter = 0; counter < IO_COUNTER_COUNT; counter++) {
            struct device_column column = device_column(sampled, counter);
            if (!io->counters_problem)
                *column.count = device->counters[counter];
            if (!(sampler->parts & SAMPLE_IO_LIMITS))
                continue;
            *column.limit = device->limits[counter];
            *column.set_by = copy_of(device->limited_by[counter]);
            *column.shared_count = read_shared_counter(chain, device, counter, &io->problem);
        }
    }
}
