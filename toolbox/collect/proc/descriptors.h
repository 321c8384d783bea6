/* What processes hold open. No file is opened, and a stuck filesystem costs only its own cells. */
#pragma once

#include "collect/processes.h"

/* In place of a descriptor's number. */
enum {
    FD_CWD = -4,
    FD_ROOT = -3,
    FD_PROGRAM = -2,
    FD_MAPPED = -1,
};

struct descriptor {
    const struct process *process;
    int fd;
    char access;   /* 'r', 'w', 'u' for both, or '\0' */
    bool has_stat; /* whether the rest, but for the name, is known */
    mode_t mode;
    dev_t device, special_device;
    uint64_t inode, size, allocated_bytes, links;
    char *name; /* the link in /proc, as the container sees it */
};

/* In the order of the processes, then of number. */
struct descriptor_list {
    VEC_OF(struct descriptor);
    /* The first process that could not be read in full, and a negative errno. */
    const struct process *unread;
    int unread_reason;
};

int descriptors_collect(const struct target *target, const struct process_list *processes,
                        struct descriptor_list *list, struct error *err);
/*
 * Adds an FD_MAPPED for each deleted file that a process has in its memory. Without CAP_SYS_ADMIN,
 * only its name is known.
 */
int descriptors_collect_deleted_mappings(const struct target *target,
                                         const struct process_list *processes,
                                         struct descriptor_list *list, struct error *err);
void descriptor_list_free(struct descriptor_list *list);

/* A file on a real filesystem or tmpfs that has lost its last name; not a memfd, which has none. */
bool descriptor_is_deleted_file(const struct descriptor *descriptor);
