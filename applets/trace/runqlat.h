#pragma once

#include "bpf/records.h"

struct runqlat_settings {
    __u64 unit_nsec;
};
