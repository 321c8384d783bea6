#pragma once

#include "bpf/records.h"

struct biolatency_settings {
    __u64 unit_nsec;
    __u32 by_disk;
    __u32 with_queue;
};
