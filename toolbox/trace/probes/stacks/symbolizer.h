/*
 * Names for the addresses of traced processes, from their own files. Whatever touches a process or
 * its files runs in a worker, since those can block and are not to be trusted.
 */
#pragma once

#include "kernel/host.h"
#include "kernel/symbols/mappings.h"
#include "kernel/symbols/symbols.h"
#include "trace/probes/stacks/stack_event.h"

/* An ELF file, or the perf map of one process. */
struct code_file {
    struct image_id user; /* a process through which to read it */
    struct mapping mapping;
    pid_t inner_pid; /* not 0 for a perf map */
    char *label;     /* for an address that has no symbol: "[libc.so.6]" */
    struct symbol_table symbols;
    bool is_wanted, is_read;
};

struct process_image {
    struct image_id id;
    struct mapping_list mappings;
    struct code_file *perf_map;
    uint64_t read_usec, reread_gap_usec;
    bool is_wanted, is_gone;
};

/* Start from {.host = host}. */
struct symbolizer {
    const struct host *host;
    struct {
        VEC_OF(struct process_image *); /* by id */
    } images;
    struct {
        VEC_OF(struct code_file *);
    } files;
    struct symbol_table kernel;
    size_t symbol_bytes;
    bool has_timed_out, has_passed_limit;
};

/* Reads what these stacks need, while their processes live. The last call also rereads perf maps.
 */
void symbolizer_prepare(struct symbolizer *symbolizer, struct stack_event *const *stacks,
                        size_t count, bool is_last);
/* Fails if the kernel does not show its symbols' addresses. */
int symbolizer_read_kernel(struct symbolizer *symbolizer, struct error *err);
void symbolizer_close(struct symbolizer *symbolizer);

/* Never NULL, and valid until the next symbolizer_prepare(). */
const char *symbolizer_user_name(struct symbolizer *symbolizer, const struct stack_event *stack,
                                 size_t depth);
const char *symbolizer_kernel_name(const struct symbolizer *symbolizer,
                                   const struct stack_event *stack, size_t depth);
