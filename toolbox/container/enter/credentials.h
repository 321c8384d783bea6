/* Who a container's process is, and becoming the same. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum {
    GROUPS_MAX = 65536, /* the kernel's own limit */
    LABEL_SIZE = 512,
};

/* Holds no pointers, so that it can be handed across an execve(). */
struct credentials {
    uid_t uid, effective_uid;
    gid_t gid, effective_gid;
    gid_t groups[GROUPS_MAX];
    size_t group_count;
    uint64_t inheritable, permitted, effective, bounding, ambient;
    mode_t umask;
    bool has_seccomp_filter;
    /* What to write to attr/exec to get its LSM label; empty if that is ours already. */
    char label_request[LABEL_SIZE];
};

/* From /proc/PID/status: all but the label. -E2BIG for more than GROUPS_MAX groups. */
int credentials_parse(const char *status, struct credentials *credentials);

/* Turns the host's ids into those of a user namespace. -ERANGE if the maps lack one. */
int credentials_translate(struct credentials *credentials, const char *uid_map,
                          const char *gid_map);

/* Fills in label_request from two readings of attr/current, which are empty without an LSM. */
int credentials_choose_label(struct credentials *credentials, const char *theirs, const char *ours);

/* Asks for the label at the next execve(). It needs the host's /proc, so it comes first. */
int credentials_request_label(const struct credentials *credentials, struct error *err);
/* A policy such as Bottlerocket's lets only the runtime enter a label. It refuses at execve(). */
bool credentials_have_selinux_label(const struct credentials *credentials);
#define SELINUX_ADVICE                                                                             \
    "SELinux may not let cgdbg take the container's label, and `shell` needs none"

/* Takes the ids and capabilities for good, and sets no_new_privs. */
int credentials_adopt(const struct credentials *credentials, struct error *err);
