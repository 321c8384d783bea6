/* A profile in the format that `go tool pprof` reads. It needs none of the profiled files. */
#pragma once

#include "output/flame_graph.h"

/* No text is escaped yet. */
struct pprof_frame {
    const char *function;
    const char *file, *binary, *build_id; /* each may be NULL */
    uint64_t address;                     /* in the binary */
    uint32_t line;
    bool is_inlined; /* into the next frame */
};

/* One whose text is NULL or empty is left out. */
struct pprof_label {
    const char *key, *text;
};

struct pprof;

/* The period is that of a sample, and 0 unless FLAME_SAMPLES. The start is since the epoch. */
struct pprof *pprof_begin(enum flame_unit unit, uint64_t period_nsec, uint64_t started_usec,
                          uint64_t duration_usec);
/* The frames are innermost first. It copies what it keeps. */
void pprof_add(struct pprof *profile, const struct pprof_frame *frames, size_t depth,
               const struct pprof_label *labels, size_t label_count, uint64_t weight);
/* Adds the file's bytes to the buffer, and frees the profile even if it fails. */
int pprof_finish(struct pprof *profile, struct buffer *gzipped);
