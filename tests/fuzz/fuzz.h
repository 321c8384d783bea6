/* Fuzz targets register themselves: FUZZ_TARGET(name) { ... }, with its seeds in seeds/name/. */
#pragma once

#include "base/alloc.h"
#include "base/text.h"
#include "base/vec.h"
#include "output/output.h"

struct fuzz_target {
    const char *name;
    void (*run)(struct buffer *input);
};

/* The input ends with a NUL, and the target may change it. */
#define FUZZ_TARGET(name)                                                                          \
    static void fuzz_##name(struct buffer *input);                                                 \
    static const struct fuzz_target *const name##_entry                                            \
        __attribute__((used, section("fuzz_targets"))) =                                           \
            &(const struct fuzz_target){#name, fuzz_##name};                                       \
    static void fuzz_##name(struct buffer *input)

/* The fuzzer reports the stack, and keeps the input. */
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

/* These remove what they return from the start of the input. */
/* One byte, whose bits choose among options; 0 at the end. */
unsigned take_choice(struct buffer *input);
/* The first line. The caller frees it. */
char *take_line(struct buffer *input);
/* The first line, parted at each space. items[count] is NULL. */
void take_words(struct buffer *input, struct string_list *words);

/* With no room to spare, so that ASan sees a read of one byte too many. The caller frees it. */
void *copy_exactly(const void *bytes, size_t length);

/* Output that is kept in memory. */
struct sink {
    struct output out;
    char *bytes;
    size_t length;
};

void sink_open(struct sink *sink, bool json);
/* Requires that what was written is valid JSON, or else text that cannot drive a terminal. */
void sink_close(struct sink *sink);
#define AUTO_SINK AUTO(sink_close)
