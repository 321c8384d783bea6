#include "unwind/java/figures.h"

#include <stdio.h>

#include "base/clock.h"
#include "unwind/java/encodings.h"
#include "unwind/java/zgc.h"

enum {
    COUNTERS_MAX_BYTES = 2 * 1024 * 1024, /* the most that the JVM accepts */
    /* Before Java 21, G1 adds 8 bytes to each capacity so that none is 0. Real ones are rounder. */
    CAPACITY_UNIT = 512,
};

void read_perf_counters(const struct vm *vm, struct buffer *counters)
{
    uint64_t start = vm_named_word(vm, 0, "PerfMemory::_start");
    uint64_t size = vm_named_word(vm, 0, "PerfMemory::_top") - start;
    if (start && size <= COUNTERS_MAX_BYTES &&
        space_read(vm->space, start, buffer_reserve(counters, size), size))
        buffer_set_length(counters, size);
}

static struct figure counter(const struct buffer *counters, const char *name)
{
    uint64_t value;
    bool is_known = perf_counter((const uint8_t *)counters->data, counters->length, name, &value);
    return is_known ? figure_of(value) : UNKNOWN_FIGURE;
}

/* Each collector has only some of the parts. Unknown if it has none. */
static struct figure sum(const struct buffer *counters, const char *const *parts, const char *name)
{
    struct figure total = UNKNOWN_FIGURE;
    for (; *parts; parts++) {
        char full_name[96];
        snprintf(full_name, sizeof(full_name), "sun.gc.%s.%s", *parts, name);
        struct figure part = counter(counters, full_name);
        if (figure_is_known(part))
            total = figure_add(figure_or_zero(total), part);
    }
    return total;
}

static const char *const generations[] = {"generation.0", "generation.1", NULL};
static const char *const spaces[] = {"generation.0.space.0", "generation.0.space.1",
                                     "generation.0.space.2", "generation.1.space.0", NULL};
static const char *const collectors[] = {"collector.0", "collector.1", "collector.2", NULL};

/* The names of the fields that lead to the spaces of the Serial or the Parallel collector. */
struct plain_heap {
    const char *young, *old, *eden, *survivor, *old_space, *bottom, *top, *end;
};

static const struct plain_heap serial_heap = {
    .young = "SerialHeap::_young_gen|GenCollectedHeap::_young_gen",
    .old = "SerialHeap::_old_gen|GenCollectedHeap::_old_gen",
    .eden = "DefNewGeneration::_eden_space",
    .survivor = "DefNewGeneration::_from_space",
    .old_space = "TenuredGeneration::_the_space",
    .bottom = "ContiguousSpace::_bottom|Space::_bottom",
    .top = "ContiguousSpace::_top",
    .end = "ContiguousSpace::_end|Space::_end",
};

static const struct plain_heap parallel_heap = {
    .young = "ParallelScavengeHeap::_young_gen",
    .old = "ParallelScavengeHeap::_old_gen",
    .eden = "PSYoungGen::_eden_space",
    .survivor = "PSYoungGen::_from_space",
    .old_space = "PSOldGen::_object_space",
    .bottom = "MutableSpace::_bottom|ImmutableSpace::_bottom",
    .top = "MutableSpace::_top",
    .end = "MutableSpace::_end|ImmutableSpace::_end",
};

/*
 * The counters do not say which of the two survivor spaces is the empty one, which does not count.
 * And in Java 25 they show only what the last collection left.
 */
static void measure_spaces(const struct vm *vm, uint64_t heap, const struct plain_heap *names,
                           struct runtime_report *report)
{
    uint64_t young = vm_named_word(vm, heap, names->young),
             old = vm_named_word(vm, heap, names->old);
    uint64_t parts[] = {vm_named_word(vm, young, names->eden),
                        vm_named_word(vm, young, names->survivor),
                        vm_named_word(vm, old, names->old_space)};
    struct figure used = figure_of(0), committed = figure_of(0);
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        struct figure bottom = vm_figure(vm, parts[i] + vm_find(vm, names->bottom));
        used = figure_add(used,
                          figure_delta(bottom, vm_figure(vm, parts[i] + vm_find(vm, names->top))));
        committed = figure_add(
            committed, figure_delta(bottom, vm_figure(vm, parts[i] + vm_find(vm, names->end))));
    }
    report->heap_used_bytes = used;
    report->heap_committed_bytes = committed;
}

/* One survivor space is always empty, so Runtime.maxMemory() leaves it out. */
static struct figure maximum_less_survivor(const struct buffer *counters, bool can_survivor_grow)
{
    return figure_subtract(sum(counters, generations, "maxCapacity"),
                           counter(counters, can_survivor_grow
                                                 ? "sun.gc.generation.0.space.1.maxCapacity"
                                                 : "sun.gc.generation.0.space.1.capacity"));
}

static struct figure without_padding(struct figure bytes)
{
    bytes.value -= bytes.value % CAPACITY_UNIT;
    return bytes;
}

static void measure_heap(const struct vm *vm, const struct buffer *counters,
                         struct runtime_report *report)
{
    uint64_t heap = vm_named_word(vm, 0, "Universe::_collectedHeap");
    report->heap_used_bytes = sum(counters, spaces, "used");
    report->heap_committed_bytes = without_padding(sum(counters, generations, "capacity"));
    report->heap_max_bytes = without_padding(counter(counters, "sun.gc.generation.1.maxCapacity"));
    if (vm_flag(vm, "UseSerialGC")) {
        measure_spaces(vm, heap, &serial_heap, report);
        report->heap_max_bytes = maximum_less_survivor(counters, true);
    } else if (vm_flag(vm, "UseParallelGC")) {
        measure_spaces(vm, 0, &parallel_heap, report);
        struct figure *max = &report->heap_max_bytes;
        *max = maximum_less_survivor(counters, vm_flag(vm, "UseAdaptiveSizePolicy"));
        max->value = MAX(max->value, report->heap_committed_bytes.value);
    } else if (vm_flag(vm, "UseConcMarkSweepGC")) {
        report->heap_committed_bytes =
            figure_subtract(report->heap_committed_bytes,
                            counter(counters, "sun.gc.generation.0.space.1.capacity"));
        report->heap_max_bytes = maximum_less_survivor(counters, true);
    } else if (vm_flag(vm, "UseZGC")) {
        zgc_measure(vm, &report->heap_used_bytes, &report->heap_committed_bytes);
    } else if (vm_flag(vm, "UseShenandoahGC")) {
        report->heap_committed_bytes =
            vm_figure(vm, heap + vm_find(vm, "ShenandoahHeap::_committed"));
    }
}

void measure_jvm(const struct vm *vm, struct runtime_report *report)
{
    AUTO_BUFFER struct buffer counters = {0};
    read_perf_counters(vm, &counters);
    struct figure frequency = counter(&counters, "sun.os.hrt.frequency");
    if (!figure_is_known(frequency) || !frequency.value)
        return;
    measure_heap(vm, &counters, report);
    /* Shenandoah's counters include the work that it does while the program runs. */
    if (!vm_flag(vm, "UseShenandoahGC")) {
        report->gc_count = sum(&counters, collectors, "invocations");
        report->gc_usec =
            figure_scale(sum(&counters, collectors, "time"), 1000000, frequency.value);
    }
    /* The counter of ticks stands still in a paused container, and Java 25 has none. */
    struct figure started = counter(&counters, "sun.rt.createVmBeginTime");
    if (started.value)
        report->uptime_usec =
            figure_delta(figure_scale(started, 1000, 1), figure_of(realtime_usec()));
}
