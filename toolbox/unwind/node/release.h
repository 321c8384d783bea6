/* Recognizes Node in a process, and finds the layout of its V8. */
#pragma once

#include "unwind/node/function.h"
#include "unwind/runtime_report.h"

struct node_release {
    struct module *module; /* that has V8; only to compare with */
    uint64_t metadata;     /* the address of node::per_process::metadata */
    char version[sizeof(((struct runtime_report *)0)->version)];
    const char *problem; /* NULL if the layout is known */
    struct v8_layout layout;
};

/* False if the process is not Node. */
bool node_release_find(struct space *space, struct node_release *release);
/* Tries to fill in the version, which is there once the program has started. */
void node_release_read_version(struct space *space, struct node_release *release);

/*
 * Roughly where a module has V8's builtins: the code that runs JavaScript and has no unwind tables.
 * The range can take in some native functions at each end.
 */
struct address_range v8_find_builtins(struct module *module);
