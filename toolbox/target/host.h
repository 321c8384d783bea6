/* The machine whose containers we look at. Every host path is opened beneath its root_fd. */
#pragma once

#include "base/error.h"
#include "kernel/cgroup_layout.h"

struct host {
    int root_fd; /* for kernel/inroot.h */
    int proc_fd;
    struct mount_table mounts;
    struct cgroup_layout cgroups;
    uint64_t timeout_usec; /* for each read that can block */
};

#define CLOSED_HOST ((struct host){.root_fd = -1, .proc_fd = -1})

/* The root is "/", or the folder that CGDBG_HOST_ROOT names. */
int host_open(struct host *host, uint64_t timeout_usec, struct error *err);
void host_close(struct host *host);

/* The inode number of the host's namespace of a type, which is a name in /proc/PID/ns. */
int host_namespace_id(const struct host *host, const char *type, uint64_t *id);
