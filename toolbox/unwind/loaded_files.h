/*
 * The files of a process that has died, which take the place of its maps. BPF reads them from the
 * dynamic linker's list just before the death. Both compilers read this file.
 */
#pragma once

#include <linux/types.h>

enum {
    LOADED_FILES_MAX = 120,
    LOADED_PATH_SIZE = 232,
};

/* A file that has been replaced since must not lend its names, so each has something to check. */
struct loaded_file {
    __u64 bias, dynamic_address; /* of a library */
    __u64 program_bytes;         /* of the program, whose place is the image's start_code; or 0 */
    char path[LOADED_PATH_SIZE];
};
