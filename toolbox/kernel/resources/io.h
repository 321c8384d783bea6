/* A cgroup's block I/O for each device, with its descendants, on both v1 and v2. */
#pragma once

#include "kernel/block_device.h"
#include "kernel/resources/limit.h"

/* Each counter has the limit of the same index, which is per second. */
enum io_counter {
    IO_READ_BYTES,
    IO_WRITE_BYTES,
    IO_READS,
    IO_WRITES,
    IO_COUNTER_COUNT,
};

struct io_device {
    dev_t number; /* of a whole disk; 0 where the kernel wrote "(unknown)" */
    struct figure counters[IO_COUNTER_COUNT];
    struct figure limits[IO_COUNTER_COUNT];
    const char *limited_by[IO_COUNTER_COUNT]; /* borrowed from the chain */
};

/* In order of number. */
struct io_devices {
    VEC_OF(struct io_device);
};

void io_devices_free(struct io_devices *devices);
const struct io_device *io_devices_find(const struct io_devices *devices, dev_t number);

void io_stat_parse(const char *text, struct io_devices *devices);
void blkio_stat_parse(const char *text, enum io_counter for_reads, enum io_counter for_writes,
                      struct io_devices *devices);
/* These lower the limits that are there. */
void io_max_parse(const char *text, const char *path, struct io_devices *devices);
void blkio_limit_parse(const char *text, enum io_counter counter, const char *path,
                       struct io_devices *devices);

/*
 * Replaces the list, leaving every limit unlimited. -EOPNOTSUPP if the controller is off, or if
 * this is v1 and the kernel counts on no device.
 */
int io_counters_read(const struct cgroup *cgroup, struct io_devices *devices, struct error *err);
/* Adds the tightest limits, and the devices that have a limit and no traffic. */
int io_limits_read(const struct cgroup_chain *chain, struct io_devices *devices, struct error *err);

/* The listed device that passes its I/O on to this one, as LVM does to a disk; else NULL. */
const struct io_device *io_device_above(const struct io_devices *devices,
                                        const struct io_device *device,
                                        struct block_devices *known);
