/*
 * Users and groups as the container knows them. Its /etc/passwd and /etc/group are read as plain
 * data, in a worker; the host's files and NSS are never asked.
 */
#pragma once

#include "base/units.h"
#include "container/target.h"
#include "kernel/ids.h"

/* A zeroed one has no names and changes no id. */
struct accounts {
    struct id_names users, groups;
    bool is_mapped; /* the container has a user namespace of its own */
    struct id_map uid_map, gid_map;
    struct error problem; /* with a file that is there, and gave no names */
};

#define AUTO_ACCOUNTS AUTO(accounts_free)

/* Only the maps, which cannot block. */
void accounts_load_maps(const struct target *target, struct accounts *accounts);
/* A file that is missing, irregular, huge or stuck gives no names. */
void accounts_load_names(const struct target *target, int root_fd, struct accounts *accounts);
/* Both, for a live target. */
void accounts_load(const struct target *target, struct accounts *accounts);
void accounts_free(struct accounts *accounts);

/* From an id as stat() or /proc gives it to us, to the one that the container sees. */
uid_t accounts_uid(const struct accounts *accounts, uid_t host_uid);
gid_t accounts_gid(const struct accounts *accounts, gid_t host_gid);

/* These take the container's id. NULL if it has no name; a name is not yet escaped. */
const char *accounts_user_name(const struct accounts *accounts, uid_t uid);
const char *accounts_group_name(const struct accounts *accounts, gid_t gid);
/* The name, or else the id in decimal, which is written to `spare`. */
const char *accounts_user_label(const struct accounts *accounts, uid_t uid,
                                struct short_text *spare);
const char *accounts_group_label(const struct accounts *accounts, gid_t gid,
                                 struct short_text *spare);
