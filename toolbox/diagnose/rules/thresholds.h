/* Every number that decides whether a rule speaks. docs/why.md gives the reason for each. */
#pragma once

#include "base/units.h"

/* Shares are percentages. */
enum {
    THROTTLED_WARNING_PCT = 5,
    THROTTLED_CRITICAL_PCT = 25,
    STALL_WARNING_PCT = 10, /* of the window, waiting for CPU, memory or I/O */
    STALL_CRITICAL_PCT = 50,
    RECLAIM_STALL_PCT = 2, /* enough once a counter names the cause */
    MEMORY_WARNING_PCT = 90,
    MEMORY_CRITICAL_PCT = 97,
    THRASHING_REFAULTS_PER_SEC = 1000,
    SWAPPING_FAULTS_PER_SEC = 50,
    IO_LIMITED_PCT = 80,
    PIDS_WARNING_PCT = 90,
    ZOMBIES_MIN = 5,
    DESCRIPTORS_WARNING_PCT = 80,
    DESCRIPTORS_CRITICAL_PCT = 95,
    CLOSE_WAIT_MIN = 20,
    FILESYSTEM_WARNING_PCT = 95,
    FILESYSTEM_CRITICAL_PCT = 99,
    FILESYSTEM_SPARE_INODES = 10000,
    DELETED_OF_MOUNT_PCT = 25,
    RETRANSMITS_MIN = 10,
    RETRANSMITS_WARNING_PCT = 2,
    PORTS_WARNING_PCT = 90,
    CONNTRACK_WARNING_PCT = 90,
    TABLE_CRITICAL_PCT = 99, /* of ports or conntrack entries */
    CRASH_LOOP_RESTARTS = 2,
};

#define THROTTLED_MIN_USEC (10 * USEC_PER_MSEC)
#define FILESYSTEM_SPARE_BYTES GIB
#define DELETED_MIN_BYTES (32 * MIB)
#define DESCRIPTORS_SOON_USEC (300 * USEC_PER_SEC)
#define STUCK_MIN_USEC (500 * USEC_PER_MSEC)
#define CRASH_LOOP_AGE_USEC (120 * USEC_PER_SEC)
