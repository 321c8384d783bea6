/* A file's status in the words of the standard tools, and in JSON. */
#pragma once

#include "applets/files/common/session.h"
#include "base/units.h"

/* "drwxr-xr-x" */
struct short_text format_mode(mode_t mode);
/* "directory", "symbolic link" */
const char *file_type_name(mode_t mode);
/* As -h has it, rounded up: "512", "4.0K", "13M" */
struct short_text format_size_up(uint64_t bytes);
/* In the host's time zone: "2026-01-31 12:00:00.000000000 +0000" */
struct short_text format_full_time(struct timespec time);
/* "Jan 31 12:00", or outside the last half year "Jan 31  2024" */
struct short_text format_short_time(struct timespec time, time_t now);

static inline uint64_t file_disk_bytes(const struct stat *status)
{
    return (uint64_t)status->st_blocks * 512;
}

static inline uint64_t divide_up(uint64_t amount, uint64_t unit)
{
    return amount / unit + (amount % unit != 0);
}

/* As the container knows them. A name is NULL if it has none. */
struct file_owner {
    uid_t uid;
    gid_t gid;
    const char *user, *group;
};

struct file_owner file_owner_of(const struct file_session *session, const struct stat *status);

/* One JSON object. `link` is NULL for what is no link. */
void record_file(struct file_session *session, const char *path, const struct stat *status,
                 const char *link);
