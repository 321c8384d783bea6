/* Block devices by number, from /sys/dev/block. Each is looked up once. */
#pragma once

#include "base/vec.h"

struct block_device {
    dev_t number;
    char *name;
    struct {
        VEC_OF(dev_t);
    } beneath; /* the whole disks that it passes its I/O to directly */
};

/* Start from {.root_fd = host->root_fd}. */
struct block_devices {
    int root_fd;
    VEC_OF(struct block_device);
};

void block_devices_free(struct block_devices *known);

/*
 * "sda", or a device-mapper name such as "vg-data"; "8:0" for a device that is gone, and
 * "(unknown)" for number 0. The string lasts as long as `known`.
 */
const char *block_device_name(struct block_devices *known, dev_t number);
/* Whether I/O to `upper` reaches the disk `lower` through any number of LVM or RAID layers. */
bool block_device_rests_on(struct block_devices *known, dev_t upper, dev_t lower);

/* "8:16", up to the end of the text or line. */
int block_device_parse_number(const char *text, dev_t *number);
