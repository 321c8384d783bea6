/* Netlink attributes. libnl's headers stay out of this one, since they clash with linux/tcp.h. */
#pragma once

#include <linux/netlink.h>

#include "base/buffer.h"

/* A run of attributes. A zeroed one is empty. */
struct attributes {
    const struct nlattr *first;
    int length;
};

struct attributes message_attributes(struct nlmsghdr *message, size_t header_size);
struct attributes attributes_nested(struct attributes within, int type);
/* The payload, or NULL if there is none of at least that size. It is aligned to 4 bytes only. */
const void *attribute_data(struct attributes within, int type, size_t size);
/* Copies as much as there is and zeroes the rest, since the kernel's structs grow over time. */
bool attribute_copy(struct attributes within, int type, void *destination, size_t size);
/* An unsigned number of any width. The result is left alone if there is none. */
bool attribute_number(struct attributes within, int type, uint64_t *number);
/* The same, with 0 for none. */
uint64_t attribute_or_zero(struct attributes within, int type);
/* NULL unless it is there and ends with a NUL. */
const char *attribute_text(struct attributes within, int type);
/* The payload's size; -1 if there is none. */
int attribute_size(struct attributes within, int type);

void attribute_append(struct buffer *payload, int type, const void *data, size_t size);
