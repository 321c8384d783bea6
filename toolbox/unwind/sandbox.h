/*
 * Where a container's ELF files and memory are parsed. It is two workers. The reader has no
 * capabilities, a memory limit, and a seccomp filter that lets it only read the descriptors that it
 * is given. The opener gives it those, for the one process that the caller has named.
 */
#pragma once

#include "base/buffer.h"
#include "unwind/process_files.h"

#define SANDBOX_MEMORY_BYTES (2 * GIB)
#define SANDBOX_MESSAGE_MAX_BYTES (512 * MIB)

enum {
    /* The reader is stuck if it uses no CPU for one timeout, or takes this many on one request. */
    SANDBOX_TIMEOUTS_MAX = 20
};

/* Start from {.host, .answer}. */
struct sandbox {
    const struct host *host;
    /* Runs in the reader, for each request. */
    void (*answer)(const struct file_source *files, const struct buffer *request,
                   struct buffer *reply);
    /* For a process that has died: a root that has its files. It is NULL otherwise. */
    const int *root_fd;

    pid_t reader, opener;    /* 0 until the first request */
    int fd;                  /* to the reader */
    struct image_id *image;  /* shared with the opener */
    uint64_t answered_count; /* by this reader */
};

/*
 * Starts the workers if need be. The reply is as hostile as what was parsed. Fails with -ETIME if
 * they get stuck, and -EPIPE if the reader dies; the next request then gets new ones.
 */
int sandbox_ask(struct sandbox *sandbox, const struct image_id *image, const struct buffer *request,
                struct buffer *reply);
void sandbox_stop(struct sandbox *sandbox);

/* What the reader does to itself before its first request. */
int sandbox_confine(void);
