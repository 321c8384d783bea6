/*
 * Reads a Bolt database, as containerd and Podman 4 keep one, without its lock. A bucket is passed
 * around as the value that its parent holds for it; NULL is the top one.
 */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

struct bolt;

/*
 * Calls read() with an empty reply, and again if the owner committed meanwhile, since that frees
 * pages. -EBADMSG if the file is damaged, and -EAGAIN if it never held still.
 */
int bolt_read(int fd, void (*read)(struct bolt *bolt, void *context, struct buffer *reply),
              void *context, struct buffer *reply);

/* Follows keys down from a bucket. False, with an empty value, if one is missing. */
bool bolt_get_path(struct bolt *bolt, const struct buffer *bucket, const char *const *keys,
                   struct buffer *value);
#define BOLT_GET(bolt, bucket, value, ...)                                                         \
    bolt_get_path(bolt, bucket, (const char *const[]){__VA_ARGS__, NULL}, value)

/* Adds the names of the buckets within a bucket, in order. */
void bolt_list_buckets(struct bolt *bolt, const struct buffer *bucket, struct string_list *names);
