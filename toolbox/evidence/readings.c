#include "evidence/readings.h"

#include "base/clock.h"
#include "evidence/gathering.h"

static const unsigned CHARTED_PARTS = SAMPLE_THROTTLING | SAMPLE_CPU_TIME | SAMPLE_MEMORY |
                                      SAMPLE_IO | SAMPLE_PIDS | SAMPLE_PRESSURE | SAMPLE_TRAFFIC;

static void tick(struct gathering *gathering, void *into)
{
    struct readings_evidence *evidence = into;
    size_t count = evidence->samples.count;
    if (count > 0 && monotonic_usec() < evidence->samples.items[count - 1].monotonic_usec.value +
                                            READINGS_APART_USEC)
        return;
    /* The copy shares the open cgroups, and has its own cache of the disks' names. */
    struct sampler narrowed = *gathering->sampler;
    narrowed.parts &= CHARTED_PARTS;
    narrowed.disks = (struct block_devices){.root_fd = narrowed.disks.root_fd};
    sampler_read(&narrowed, VEC_ADD(&evidence->samples));
    block_devices_free(&narrowed.disks);
}

DEFINE_EVIDENCE(readings, .tick = tick, .is_for_one_container = true);
