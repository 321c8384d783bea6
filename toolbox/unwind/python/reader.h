/*
 * Finds a thread's state and lists its frames, one step at a time. BPF runs this for a sample, and
 * the sandbox for a dump. The two must agree on each stamp, so they share the code.
 */
#pragma once

#include "unwind/python/layout.h"

#ifdef __bpf__
struct space;
#define PYTHON_INLINE static __always_inline
#else
#include <string.h>

#include "unwind/space.h"
#define PYTHON_INLINE static inline
#define barrier_var(variable) (void)(variable)
#endif

enum {
    PYTHON_STAMPED_BYTES = 64,
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_BYTES_DATA = 32,
    PYTHON_STRING_IS_COMPACT = 0x20,
    PYTHON_STRING_IS_ASCII = 0x40,
    PYTHON_FIRST_ENTRY_OWNER = 3, /* frames with this owner or a later one are on the C stack */
};

/* The contents of a str or a bytes. */
struct python_span {
    __u64 address, size;
    __u64 width; /* of a character, in bytes */
};

struct python_code_parts {
    struct python_span name, file, lines;
    __s64 first_line;
};

/* Start with python_begin(). It is too large for BPF's stack. */
struct python_reader {
    __u64 thread_pointer;
    __u64 next_interpreter, next_thread; /* of the search */
    __u64 frame, cframe;
    __u64 is_entry_due;
    __u64 frame_count, seen_frame; /* to find a loop */
    struct python_code_parts code; /* of the last code object that was stamped */
    __u64 fields[PYTHON_FIELDS_MAX_BYTES / 8];
    __u64 bytes[PYTHON_STAMPED_BYTES / 8];
};

enum python_search {
    PYTHON_SEARCH_FAILED, /* the thread runs no Python code */
    PYTHON_SEARCH_FOUND,
    PYTHON_SEARCH_GOES_ON,
};

PYTHON_INLINE bool python_read(struct space *space, __u64 address, void *bytes, __u64 size)
{
#ifdef __bpf__
    return bpf_probe_read_user(bytes, size, (void *)address) == 0;
#else
    return size == 0 || space_read(space, address, bytes, size);
#endif
}

PYTHON_INLINE __u64 python_word(struct space *space, __u64 address)
{
    __u64 word = 0;
    return python_read(space, address, &word, sizeof(word)) ? word : 0;
}

PYTHON_INLINE bool python_read_fields(struct space *space, struct python_reader *reader,
                                      __u64 address, __u64 size)
{
    barrier_var(size);
    return size <= sizeof(reader->fields) && python_read(space, address, reader->fields, size);
}

/* The field at that offset is in the low bits. */
PYTHON_INLINE __u64 python_field(const struct python_reader *reader, __u64 offset)
{
    return reader->fields[offset / 8 % (PYTHON_FIELDS_MAX_BYTES / 8)] >> offset % 8 * 8;
}

PYTHON_INLINE __u64 python_mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* Takes in the end, which is where paths and qualified names differ. */
PYTHON_INLINE bool python_mix_span(struct space *space, struct python_reader *reader,
                                   const struct python_span *span, __u64 *hash)
{
    __u64 size = span->size;
    barrier_var(size);
    if (size > sizeof(reader->bytes))
        size = sizeof(reader->bytes);
    __builtin_memset(reader->bytes, 0, sizeof(reader->bytes));
    if (!python_read(space, span->address + span->size - size, reader->bytes, size))
        return false;
    *hash = python_mix(*hash, span->size);
    for (int i = 0; i < PYTHON_STAMPED_BYTES / 8; i++)
        *hash = python_mix(*hash, reader->bytes[i]);
    /* Or clang puts the hashing off, and keeps the words in the 512 bytes that BPF's stack has. */
    barrier_var(*hash);
    return true;
}

PYTHON_INLINE bool python_find_string(struct space *space, const struct python_layout *layout,
                                      struct python_reader *reader, __u64 string,
                                      struct python_span *span)
{
    /* The length, the hash, and the flags. */
    if (!python_read(space, string + 16, reader->bytes, 20))
        return false;
    __u64 flags = reader->bytes[2];
    span->width = flags >> 2 & 7;
    span->size = reader->bytes[0] * span->width;
    span->address = string + (flags & PYTHON_STRING_IS_ASCII ? layout->ascii_characters
                                                             : layout->wide_characters);
    return flags & PYTHON_STRING_IS_COMPACT;
}

/*
 * A hash of a code object's name, file and lines, or 0 if they cannot be read. A code object can be
 * freed before the sandbox looks, and the next one often gets its address and those of its strings.
 * So only their contents tell the two apart.
 */
PYTHON_INLINE __u32 python_stamp_code(struct space *space, const struct python_layout *layout,
                                      struct python_reader *reader, __u64 address)
{
    struct python_code_parts *code = &reader->code;
    if (!python_read_fields(space, reader, address, layout->code_bytes) ||
        python_field(reader, PYTHON_OBJECT_TYPE) != layout->code_type)
        return 0;
    __u64 lines = python_field(reader, layout->code_lines);
    code->lines.address = lines + PYTHON_BYTES_DATA;
    code->lines.size = python_word(space, lines + 16);
    code->first_line = (__s32)python_field(reader, layout->code_first_line);
    __u64 hash = python_mix(0, code->first_line);
    if (!python_find_string(space, layout, reader, python_field(reader, layout->code_name),
                            &code->name) ||
        !python_find_string(space, layout, reader, python_field(reader, layout->code_file),
                            &code->file) ||
        !python_mix_span(space, reader, &code->name, &hash) ||
        !python_mix_span(space, reader, &code->file, &hash) ||
        !python_mix_span(space, reader, &code->lines, &hash))
        return 0;
    return hash | 1;
}

/* Whether this is the thread's state and has frames. A thread has a state in each interpreter. */
PYTHON_INLINE bool python_try_thread(struct space *space, const struct python_layout *layout,
                                     struct python_reader *reader, __u64 thread)
{
    /* The id is what pthread_self() gives, which on x86-64 is the thread pointer. */
    if (python_word(space, thread + layout->thread_id) != reader->thread_pointer)
        return false;
    reader->cframe = layout->thread_cframe ? python_word(space, thread + layout->thread_cframe) : 0;
    reader->frame =
        python_word(space, layout->thread_frame ? thread + layout->thread_frame
                                                : reader->cframe + layout->cframe_frame);
    return reader->frame != 0;
}

/* Looks in the thread's own slot. If that settles nothing, go on with python_search(). */
PYTHON_INLINE enum python_search python_begin(struct space *space,
                                              const struct python_layout *layout,
                                              struct python_reader *reader, __u64 thread_pointer)
{
    reader->thread_pointer = thread_pointer;
    reader->is_entry_due = false;
    reader->frame_count = reader->seen_frame = 0;
    if (!thread_pointer)
        return PYTHON_SEARCH_FAILED;
    if (layout->slot_kind != PYTHON_SLOT_UNKNOWN) {
        __u64 slots = layout->slot_kind == PYTHON_SLOT_DIRECT
                          ? thread_pointer
                          : python_word(space, thread_pointer + layout->slot_array);
        __u64 thread = python_word(space, slots + layout->slot);
        if (!thread && layout->slot_kind == PYTHON_SLOT_DIRECT)
            return PYTHON_SEARCH_FAILED;
        if (thread && python_try_thread(space, layout, reader, thread))
            return PYTHON_SEARCH_FOUND;
    }
    reader->next_thread = 0;
    reader->next_interpreter = python_word(space, layout->first_interpreter);
    return PYTHON_SEARCH_GOES_ON;
}

/* One step through the lists of all threads, which may have a loop. */
PYTHON_INLINE enum python_search
python_search(struct space *space, const struct python_layout *layout, struct python_reader *reader)
{
    __u64 thread = reader->next_thread, interpreter = reader->next_interpreter;
    if (thread) {
        if (python_try_thread(space, layout, reader, thread))
            return PYTHON_SEARCH_FOUND;
        reader->next_thread = python_word(space, thread + layout->thread_next);
    } else if (interpreter) {
        reader->next_thread = python_word(space, interpreter + layout->interpreter_threads);
        reader->next_interpreter = python_word(space, interpreter + layout->interpreter_next);
    } else {
        return PYTHON_SEARCH_FAILED;
    }
    return PYTHON_SEARCH_GOES_ON;
}

PYTHON_INLINE __s32 python_instruction(const struct python_layout *layout, __u64 field, __u64 code)
{
    __s64 offset = layout->minor >= 11   ? (__s64)(field - code - layout->code_bytecode)
                   : layout->minor == 10 ? (__s64)(__s32)field * 2
                                         : (__s32)field;
    return offset < 0 ? -1 : offset > 0x7fffffff ? 0x7fffffff : offset;
}

/*
 * Gives the next record of the thread that was found. False if the list is broken, as it is for a
 * few instructions of each call from C: the links are then left over from earlier calls.
 */
PYTHON_INLINE bool python_next_record(struct space *space, const struct python_layout *layout,
                                      struct python_reader *reader, struct python_record *record)
{
    __u64 frame = reader->frame;
    if (reader->is_entry_due) {
        *record = (struct python_record){reader->cframe, 0, PYTHON_RECORD_ENTRY};
        reader->cframe = python_word(space, reader->cframe + layout->cframe_previous);
        reader->is_entry_due = false;
        return true;
    }
    if (!frame) {
        *record = (struct python_record){0, 0, PYTHON_RECORD_END};
        return true;
    }
    if (frame == reader->seen_frame ||
        !python_read_fields(space, reader, frame, layout->frame_bytes))
        return false;
    if (!(reader->frame_count & (reader->frame_count + 1)))
        reader->seen_frame = frame;
    reader->frame_count++;
    reader->frame = python_field(reader, layout->frame_previous);
    __u8 mark = python_field(reader, layout->frame_entry_mark);
    if (layout->minor >= 12 && mark >= PYTHON_FIRST_ENTRY_OWNER) {
        *record = (struct python_record){frame, 0, PYTHON_RECORD_ENTRY};
        return true;
    }
    reader->is_entry_due = layout->minor == 10 || (layout->minor == 11 && mark);
    /* From 3.14 the low bits say how the reference is counted. */
    __u64 code = python_field(reader, layout->frame_code) & ~7ULL;
    record->address = code;
    record->instruction =
        python_instruction(layout, python_field(reader, layout->frame_instruction), code);
    record->stamp = python_stamp_code(space, layout, reader, code);
    return true;
}
