/*
 * Readings of a target's cgroup counters, to compare over a window. Each part fails by itself, so
 * one bad file never blanks the others.
 */
#pragma once

#include "collect/resources/cpu.h"
#include "collect/resources/memory.h"
#include "kernel/net/traffic.h"
#include "kernel/resources/io.h"
#include "kernel/resources/pids.h"
#include "kernel/resources/pressure.h"

enum usage_part {
    USAGE_THROTTLING,
    USAGE_CPU_TIME,
    USAGE_MEMORY,
    USAGE_MEMORY_DETAIL, /* the rest of `memory`, `memory_limits` and `memory_events` */
    USAGE_MEMORY_EVENTS,
    USAGE_IO,
    USAGE_IO_LIMITS,
    USAGE_PIDS,
    USAGE_PIDS_DETAIL, /* all of `pids`, and not only `current` */
    USAGE_PRESSURE,
    USAGE_TRAFFIC,
    USAGE_PART_COUNT,
};

#define PART(part) (1U << (part))
#define ALL_USAGE_PARTS (PART(USAGE_PART_COUNT) - 1)

/* A zeroed one is closed. */
struct usage_probe {
    unsigned parts;
    struct cpu_probe cpu;
    struct cgroup cpu_time;
    struct cgroup_chain memory, io, pids;
    struct cgroup unified;
    bool has_network; /* a namespace that is not the host's */
    char *problems[USAGE_PART_COUNT];
};

/* Borrows from its probe. A zeroed one is empty. */
struct usage {
    uint64_t usec; /* on the monotonic clock */
    struct cpu_sample cpu;
    struct figure cpu_usec;
    struct memory_usage memory;
    struct memory_limits memory_limits; /* only `max` without USAGE_MEMORY_DETAIL */
    struct memory_events memory_events;
    struct io_devices io;
    struct pids_usage pids;
    struct pressure pressure[PRESSURE_RESOURCE_COUNT];
    struct traffic traffic;
    /* A sentence for each part that could not be read in full. */
    char *problems[USAGE_PART_COUNT];
};

void usage_probe_open(const struct target *target, unsigned parts, struct usage_probe *probe);
void usage_probe_close(struct usage_probe *probe);

/* Replaces the reading. */
void usage_read(const struct target *target, const struct usage_probe *probe, struct usage *usage);
void usage_free(struct usage *usage);

/* The first part's sentence, or NULL if all were read. */
const char *usage_problem(const struct usage *usage);

/* How far a counter moved each second between two readings; NAN if that is unknown. */
double usage_rate(const struct usage *before, const struct usage *after, struct figure earlier,
                  struct figure later);
#define USAGE_RATE(before, after, field) usage_rate(before, after, (before)->field, (after)->field)
/* The average number of CPUs in use between two readings. */
double usage_cores(const struct usage *before, const struct usage *after);
