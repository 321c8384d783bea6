/* Where `bundle` and `report` write: to -o FILE, to stdout for -o -, or to a name of their own. */
#pragma once

#include "base/new_file.h"
#include "cli/applet.h"

/* A zeroed one is closed. */
struct saving {
    FILE *stream;
    struct new_file file;
    char *path; /* NULL for stdout */
    bool is_named;
};

/* Call it before the work, so that a bad path does not cost the evidence. */
int saving_open(struct invocation *call, const char *name, const char *extension,
                struct saving *saving);
/* Prints the file's name. What Ctrl-C cut short does not replace an earlier file. */
int saving_commit(struct invocation *call, struct saving *saving, bool is_cut_short);
void saving_close(struct saving *saving);
