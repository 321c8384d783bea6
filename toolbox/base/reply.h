/*
 * The encoding of a worker's reply: a run of fields, each a length and that many bytes. A reply
 * that is only one file's contents or one text needs no fields, and is read straight into the
 * buffer. A worker parses hostile input, so the reader trusts no length.
 */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

void reply_add(struct buffer *reply, const void *bytes, size_t length);
/* The text may be NULL. */
void reply_add_text(struct buffer *reply, const char *text);
#define REPLY_ADD(reply, object) reply_add(reply, object, sizeof(*(object)))
#define REPLY_ADD_VEC(reply, vec)                                                                  \
    reply_add(reply, (vec)->items, (vec)->count * sizeof(*(vec)->items))

/* Fields are taken in the order in which they were added. After one fails, so do all the rest. */
struct reply_reader {
    const struct buffer *reply;
    size_t offset;
    bool has_failed; /* a field was missing, or was not of the kind that was asked for */
};

/* Points into the reply, without alignment, at *count items. On failure there are none. */
const char *reply_take_items(struct reply_reader *reader, size_t item_size, size_t *count);
/* Leaves the object as it was on failure. Pointers in it are the worker's, and must be replaced. */
bool reply_take(struct reply_reader *reader, void *object, size_t size);
/* Points into the reply. NULL on failure, and for a NULL text. */
const char *reply_take_text(struct reply_reader *reader);
#define REPLY_TAKE(reader, object) reply_take(reader, object, sizeof(*(object)))

/* Adds the items to those that the vector has. */
#define REPLY_TAKE_VEC(reader, vec)                                                                \
    do {                                                                                           \
        size_t count_, size_ = sizeof(*(vec)->items);                                              \
        for (const char *at_ = reply_take_items(reader, size_, &count_); count_ > 0; count_--) {   \
            memcpy(VEC_ADD(vec), at_, size_);                                                      \
            at_ += size_;                                                                          \
        }                                                                                          \
    } while (0)
