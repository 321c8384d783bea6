/* HotSpot's packed formats, decoded from bytes that have been copied out of the process. */
#pragma once

#include "base/macros.h"

struct packed_stream {
    const uint8_t *next, *end;
    bool avoids_zero; /* from Java 20 on, no byte of a number is 0 */
    bool has_failed;  /* and each number is then 0 */
};

static inline struct packed_stream packed_stream_of(const void *bytes, size_t length,
                                                    unsigned release)
{
    const uint8_t *start = bytes;
    return (struct packed_stream){
        .next = start, .end = start + length, .avoids_zero = release >= 20};
}

enum {
    PACKED_NUMBER_MAX_BYTES = 5,
};

/* A number in the UNSIGNED5 coding. */
uint32_t packed_number(struct packed_stream *stream);

/* The line of a bytecode by a method's table of lines, or 0. */
uint32_t packed_line_at(struct packed_stream table, uint32_t bytecode_index);

struct packed_field {
    uint32_t name_index; /* in the class's constant pool */
    uint32_t offset;
    bool is_static;
    bool is_injected; /* by the JVM: then the index means something else */
};

/* A class's fields, from Java 21 on: first their count, then each in turn. */
uint32_t packed_field_count(struct packed_stream *stream);
struct packed_field packed_field(struct packed_stream *stream);

/* Copies a String's characters as UTF-8, cut between two of them if they do not fit. */
void java_string_to_utf8(const uint8_t *bytes, size_t length, bool is_utf16, char *text,
                         size_t size);

/* Turns a class's internal name into the one that Java prints, less a hidden class's address. */
void java_class_name_to_source(char *name);

/* A number among the performance counters that jstat reads. False if there is none of this name. */
bool perf_counter(const uint8_t *block, size_t size, const char *name, uint64_t *value);
/* The same for a string. */
bool perf_counter_text(const uint8_t *block, size_t size, const char *name, char *text,
                       size_t text_size);
