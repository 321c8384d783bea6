#pragma once

#include "kernel/host.h"
#include "sample/sample.h"

/*
 * The whole machine, as an empty sample can hold it. Its memory limit is all its memory, and its
 * working set what is not available. I/O and traffic are those of real devices, so none counts
 * twice.
 */
void sample_read_host(const struct host *host, struct sample *sample);
