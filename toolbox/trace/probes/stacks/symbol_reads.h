/* The symbolizer's reads, for a worker. Each gives -ESRCH if the process no longer runs that image.
 */
#pragma once

#include "trace/probes/stacks/symbolizer.h"

/* The text of /proc/PID/maps. */
int read_image_mappings(const struct host *host, const struct image_id *image, struct buffer *text);
/* As symbols_pack() writes them. */
int read_code_symbols(const struct host *host, const struct code_file *file, struct buffer *packed);
