/*
 * The files that the unwinder needs of a process. Opening them takes privileges and can block, so a
 * worker does it, and reads none of them. The requests come from the sandbox, and are not trusted.
 */
#pragma once

#include <limits.h>

#include "kernel/host.h"
#include "unwind/thread_state.h"

#define BUILD_ID_DIRECTORY "/usr/lib/debug/.build-id/"

enum process_file {
    FILE_MEMORY,
    FILE_MAPS,
    FILE_MAPPED,     /* at start and end, under that path */
    FILE_IN_ROOT,    /* any path in the process's root */
    FILE_HOST_DEBUG, /* a path beneath the host's BUILD_ID_DIRECTORY */
};

struct file_request {
    uint64_t kind;
    uint64_t start, end;
    char path[PATH_MAX];
};

/* Returns a descriptor for reading, or a negative errno: -ESRCH if it no longer runs that image. */
int process_file_open(const struct host *host, const struct image_id *image,
                      const struct file_request *request);

/* The same for a process that has died, of which only a root is left. */
int root_file_open(const struct host *host, int root_fd, const struct file_request *request);

/* How the readers get descriptors for the process that they are working on. */
struct file_source {
    int (*open)(void *context, const struct file_request *request);
    void *context;
};
