/*
 * An ELF file that a process has mapped. It is read from the file, so it outlasts the process, and
 * processes share it. Addresses here are the file's own: add the region's `bias` for a process's.
 * Whatever these return lasts as long as the module. Only the sandbox may call them.
 */
#pragma once

#include <libelf.h>

#include "base/vec.h"
#include "kernel/symbols/symbols.h"

struct segment {
    uint64_t address, memory_size;
    uint64_t offset, file_size;
    unsigned flags; /* PF_R, PF_W and PF_X */
};

struct address_range {
    uint64_t start, size;
};

struct call_frames;

struct module {
    char *path;       /* as the process sees it, without " (deleted)" */
    const char *name; /* the last part of that */
    char *build_id;   /* in hex, or NULL */
    struct {
        VEC_OF(struct segment);
    } segments; /* the PT_LOAD ones; none if the file could not be read */

    /* The rest belongs to unwind/ and unwind/native/. */
    int fd;
    Elf *elf;
    struct buffer image; /* of one that has no file, such as the vDSO */
    struct symbol_table functions;
    bool has_read_functions;
    struct call_frames *call_frames;
    struct {
        VEC_OF(struct address_range);
    } function_ranges; /* by address */
    bool has_read_function_ranges;
    struct {
        VEC_OF(void *);
    } loaded;
};

/* A symbol of any type that .dynsym or .symtab defines. It takes a scan, so keep the answer. */
bool module_find_symbol(struct module *module, const char *name, struct address_range *range);
/* Calls visit() for each such symbol whose name starts with the prefix, and maybe twice. */
void module_each_symbol(struct module *module, const char *prefix,
                        void (*visit)(void *context, const char *name, struct address_range range),
                        void *context);
bool module_find_section(struct module *module, const char *name, struct address_range *range);
/* The first program header of that type. */
bool module_find_segment(const struct module *module, unsigned type, struct address_range *range);

/* Calls visit() for each symbol that the table of this type defines. False if it has none. */
struct elf_symbol {
    const char *name; /* ends within the table */
    struct address_range range;
    bool is_function;
};
bool elf_each_symbol(Elf *elf, unsigned table_type,
                     void (*visit)(void *context, const struct elf_symbol *symbol), void *context);
/* The contents of the section of that name, or NULL. They last as long as the Elf. */
Elf_Data *elf_section_bytes(Elf *elf, const char *name);

/* The file's bytes, before relocation. False unless the file holds all of them. */
bool module_read(struct module *module, uint64_t address, void *bytes, size_t length);
/* The same for a table: each call keeps a copy, which ends with an extra NUL. NULL on failure. */
const void *module_load(struct module *module, uint64_t address, uint64_t length);

/* The function that the unwind tables have at this address, whether or not it has a name. */
bool module_function_range(struct module *module, uint64_t address, struct address_range *range);

/* Takes over the descriptor, which is negative if the file could not be opened. */
struct module *module_open(const char *path, int fd);
/* The same for a file that is in memory. */
struct module *module_from_bytes(const char *path, const void *bytes, size_t length);
void module_close(struct module *module);
