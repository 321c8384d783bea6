/* The heap and the collector in figures, as the program itself would get them from its JVM. */
#pragma once

#include "base/buffer.h"
#include "unwind/java/vm.h"
#include "unwind/runtime_report.h"

/* A copy of the performance counters. It stays empty with -XX:-UsePerfData. */
void read_perf_counters(const struct vm *vm, struct buffer *counters);
void measure_jvm(const struct vm *vm, struct runtime_report *report);
