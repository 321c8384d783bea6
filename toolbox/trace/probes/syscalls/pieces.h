/* Finding the memory that was copied for an argument, and writing strings as strace does. */
#pragma once

#include "trace/probes/syscalls/argument_types.h"

struct piece {
    const char *bytes; /* NULL if it was not copied; not aligned */
    size_t length;
};

struct piece piece_at(const struct argument *argument, uint64_t address);
/* The path_record of a descriptor. */
struct piece piece_of_descriptor(const struct syscall_event *event, size_t slot);
/* False unless all of it was copied. */
bool piece_read(const struct argument *argument, uint64_t address, void *object, size_t size);
/* The same for the argument's own struct. If it fails, it writes the address. */
bool take_struct(struct buffer *text, const struct argument *argument, void *object, size_t size);

void write_address(struct buffer *text, uint64_t address);
/* With C's escapes, so the result is printable ASCII. */
void write_escaped(struct buffer *text, const char *bytes, size_t length, const char *also_octal);
void write_quoted(struct buffer *text, const char *bytes, size_t length, bool is_cut);
/* These write the address if the memory was not copied. */
void write_bytes_at(struct buffer *text, const struct argument *argument, uint64_t address,
                    uint64_t length);
void write_text_at(struct buffer *text, const struct argument *argument, uint64_t address,
                   size_t max_length);
/* "</etc/hosts>", if the path was copied. */
void write_path_of_descriptor(struct buffer *text, const struct syscall_event *event, size_t slot);
