/* Recognizes CPython in a process, and finds the layout of its release. */
#pragma once

#include "unwind/python/layout.h"
#include "unwind/runtime_report.h"
#include "unwind/space.h"

struct python_release {
    const struct module *module;  /* the interpreter's; only to compare with */
    struct address_range loop;    /* _PyEval_EvalFrameDefault */
    struct address_range runtime; /* _PyRuntime */
    struct address_range zeroed;  /* .bss */
    char version[sizeof(((struct runtime_report *)0)->version)];
    const char *problem; /* NULL if the layout is known */
    struct python_layout layout;
};

/* False if the process has no CPython. */
bool python_release_find(struct space *space, struct python_release *release);
/* Before 3.11 only a started runtime has the whole version. This scans for it. */
void python_release_complete_version(struct space *space, struct python_release *release);

enum {
    PYTHON_DEBUG_WORDS = 96,
};

/* For 3.9 to 3.12. `runtime` is the address of _PyRuntime. These two leave `code_type` 0. */
struct python_layout python_fixed_layout(unsigned minor, uint64_t runtime);
/* From 3.13 _PyRuntime starts with a table of offsets. False if it makes no sense. */
bool python_layout_from_table(const uint64_t table[PYTHON_DEBUG_WORDS], unsigned minor,
                              uint64_t runtime, struct python_layout *layout);
