/* Function names by address: from an ELF file, a JIT's perf map, or the kernel. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

enum {
    SYMBOLS_MAX = 4000000,
    SYMBOL_NAME_MAX = 1024, /* longer ones are cut */
};
#define SYMBOL_FILE_MAX_BYTES (256 * MIB)

struct symbol {
    uint64_t start;
    uint64_t size; /* 0 if it reaches to the next one */
    uint64_t name; /* an offset in `names`, which rises in the order added */
};

/* A zeroed one is empty. */
struct symbol_table {
    VEC_OF(struct symbol);
    struct buffer names;
    bool is_incomplete; /* a limit was passed */
};

/* Call symbols_sort() after the last. */
void symbols_add(struct symbol_table *table, uint64_t start, uint64_t size, const char *name,
                 size_t name_length);
/* Of several at one address, the last that was added stays. */
void symbols_sort(struct symbol_table *table);
/* These give NULL if no symbol covers the address. */
const struct symbol *symbols_covering(const struct symbol_table *table, uint64_t address);
const char *symbols_find(const struct symbol_table *table, uint64_t address);
void symbols_free(struct symbol_table *table);

static inline const char *symbol_name(const struct symbol_table *table, const struct symbol *symbol)
{
    return table->names.data + symbol->name;
}

/* Lines of "START SIZE NAME", as in /tmp/perf-PID.map. Other lines are skipped. */
void symbols_parse_perf_map(const char *text, struct symbol_table *table);
/* Empty if the kernel hides its addresses. */
void symbols_parse_kallsyms(const char *text, struct symbol_table *table);
/* From the host's /proc. It fails if the kernel hides its addresses. */
int symbols_read_kernel(int proc_fd, struct symbol_table *table, struct error *err);
