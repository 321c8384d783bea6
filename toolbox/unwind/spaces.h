/* What the sandbox knows of the processes that it has been asked about. Not for the languages. */
#pragma once

#include "base/intern.h"
#include "base/units.h"
#include "kernel/symbols/mappings.h"
#include "unwind/language.h"
#include "unwind/process_files.h"

enum {
    SPACES_MAX = 256, /* the one that was used longest ago is then forgotten */
    MEMORY_PAGE_BYTES = 4096,
    CACHED_PAGES = 1024,
};

struct cached_page {
    uint64_t address;
    uint64_t generation;
    bool is_readable;
    char bytes[MEMORY_PAGE_BYTES];
};

struct attachment {
    const struct language *language;
    void *state;
};

/* A read that is repeated, but not so often that it slows the profile or the process. */
struct reread {
    uint64_t done_usec, cost_usec;
};

struct space {
    struct spaces *all;
    struct image_id image;
    pid_t inner_pid;
    int memory_fd, maps_fd; /* or a negative errno */
    uint64_t used_generation;

    struct mapping_list mappings;
    struct region *regions; /* one for each mapping; its `end` is 0 until it is first asked for */
    struct reread maps_read;
    uint64_t remap_count, remap_generation;
    struct module *vdso;
    struct symbol_table perf_map;
    uint64_t perf_map_bytes;
    struct reread perf_map_read;
    struct {
        VEC_OF(struct attachment);
    } languages;

    bool wants_exact_addresses; /* and not each function's first */
    char problem[256];          /* a sentence on the first thing that could not be read */
};

/* Start from {.files}. */
struct spaces {
    const struct file_source *files;
    VEC_OF(struct space *);
    struct intern_pool module_keys;
    struct {
        VEC_OF(struct module *);
    } modules; /* by the number of the key */
    struct intern_pool texts;
    struct intern_pool mangled_names;
    struct {
        VEC_OF(const char *);
    } plain_names;             /* by the number of the mangled one */
    struct cached_page *pages; /* of the process that is being worked on */
    uint64_t generation;
};

/* Turns to a process, and reads its memory afresh. One that cannot be read has no regions. */
struct space *spaces_enter(struct spaces *all, const struct image_id *image, pid_t inner_pid);
/* Keeps their files. */
void spaces_forget_processes(struct spaces *all);
void spaces_close(struct spaces *all);

/* Rereads the mappings unless that was just done. Returns whether they have changed. */
bool space_remap(struct space *space);
/* For a process that has died: takes its regions from the snapshot's CAPTURE_LOADED_FILES. */
void space_adopt_files(struct space *space, const struct snapshot *snapshot);
void space_attach_languages(struct space *space);
/* The module that all processes share for that file. It takes over the descriptor or errno. */
struct module *space_share_module(struct space *space, const char *path, int opened);
int space_open_file(struct space *space, enum process_file kind, const char *path);
void space_note_problem(struct space *space, const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether that long has passed, and many times what the last read took. */
bool reread_is_due(const struct reread *reread, uint64_t gap_usec);
void reread_finish(struct reread *reread, uint64_t started_usec);
