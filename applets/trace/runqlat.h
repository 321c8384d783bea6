#pragma once

#include "trace/records.h"

struct runqlat_settings {
    __u64 unit_nsec;
};
