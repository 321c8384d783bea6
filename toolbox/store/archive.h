/*
 * Writing a recording's files, within its cap on size. A thread does that from a queue, since a
 * disk is often stuck or full at just the time that is worth recording.
 */
#pragma once

#include "store/recording.h"

#define ARCHIVE_MIN_BYTES (256 * KIB)

struct archive;

/* Makes the directory if it is missing, and fails if another recorder has it. */
int archive_open(const struct host *host, const char *given_path, uint64_t max_bytes,
                 struct archive **opened, struct error *err);
/* Waits that long at most for the queue to be written. Yields archive_trouble(). */
int archive_close(struct archive *archive, uint64_t timeout_usec);

const char *archive_path(const struct archive *archive);
/* How much a file should hold at most, so that deleting the oldest loses only a small part. */
uint64_t archive_file_bytes(const struct archive *archive);

enum frame_place {
    FRAME_FOLLOWS,
    FRAME_IS_KEY,
    FRAME_STARTS_FILE, /* a key frame whose time does not follow from the last one's */
};

/* These take over the bytes, and never wait. */
void archive_add_frame(struct archive *archive, struct buffer *frame, uint64_t time_usec,
                       enum frame_place place);
void archive_add_death(struct archive *archive, struct buffer *bundle, uint64_t time_usec,
                       const char *name);

/* A negative errno while writes fail, -ETIME if the queue overflows behind one, or else 0. */
int archive_trouble(struct archive *archive);
