/* The files that store/archive.h writes and deletes. These calls can block. */
#pragma once

#include "store/archive.h"

struct archive_files {
    struct recording recording;
    uint64_t max_bytes, file_max_bytes;
    uint64_t next_sequence;
    int directory_fd, lock_fd;
    int fd;             /* of the newest file of samples, or -1 */
    uint64_t sync_usec; /* when what was written should reach the disk; 0 if all has */
};

/* Close it after a failure too. */
int archive_files_open(struct archive_files *files, const struct host *host, const char *given_path,
                       uint64_t max_bytes, struct error *err);
void archive_files_close(struct archive_files *files);

/* Each writes all or nothing. -EFBIG if it could never fit under the cap. */
int archive_files_add_frame(struct archive_files *files, const struct buffer *frame,
                            uint64_t time_usec, enum frame_place place);
int archive_files_add_death(struct archive_files *files, const struct buffer *bundle,
                            uint64_t time_usec, const char *name);
void archive_files_sync(struct archive_files *files);
