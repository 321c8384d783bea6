#include "unwind/python/threads.h"

#include "unwind/python/reader.h"

enum {
    SEARCH_STEPS_MAX = 16384,
    CANDIDATES_MAX = 8,
    /* glibc keeps the first 32 keys' values within this part of its struct pthread. */
    DIRECT_WORDS = 0x510 / 8,
    DIRECT_FIRST_WORD = 0x310 / 8,
    /* musl's struct is this long, and points at an array of 128 values. */
    POINTER_WORDS = 0xc8 / 8,
    ARRAY_WORDS = 128,
    GLIBC_THREAD_TID = 0x2d0,
    MUSL_THREAD_TID = 0x30,
};

/* Moves to the next thread state of any interpreter. Returns 0 at the end. */
static uint64_t next_thread(struct space *space, const struct python_layout *layout,
                            uint64_t *interpreter, uint64_t thread)
{
    thread = thread ? space_word(space, thread + layout->thread_next) : 0;
    if (!thread && *interpreter) {
        thread = space_word(space, *interpreter + layout->interpreter_threads);
        *interpreter = space_word(space, *interpreter + layout->interpreter_next);
    }
    return thread;
}

static bool find_slot_of(struct space *space, struct python_layout *layout, uint64_t thread,
                         uint64_t thread_pointer)
{
    for (unsigned word = DIRECT_FIRST_WORD; word < DIRECT_WORDS; word++) {
        uint64_t entry[2]; /* an odd count of the key's uses, and the value */
        if (word % 2 == 0 && SPACE_READ(space, thread_pointer + word * 8, &entry) &&
            entry[0] % 2 == 1 && entry[1] == thread) {
            layout->slot_kind = PYTHON_SLOT_DIRECT;
            layout->slot = word * 8 + 8;
            return true;
        }
    }
    /* The lowest index wins, since other pointers lead to places a little before the array. */
    for (unsigned index = 0; index < ARRAY_WORDS; index++) {
        for (unsigned word = 0; word < POINTER_WORDS; word++) {
            uint64_t array = space_word(space, thread_pointer + word * 8);
            if (array && space_word(space, array + index * 8) == thread) {
                layout->slot_kind = PYTHON_SLOT_INDIRECT;
                layout->slot_array = word * 8;
                layout->slot = index * 8;
                return true;
            }
        }
    }
    return false;
}

bool python_find_slot(struct space *space, struct python_layout *layout)
{
    uint64_t interpreter = space_word(space, layout->first_interpreter), thread = 0;
    unsigned candidates = 0;
    for (int step = 0; step < SEARCH_STEPS_MAX && candidates < CANDIDATES_MAX; step++) {
        thread = next_thread(space, layout, &interpreter, thread);
        if (!thread && !interpreter)
            break;
        struct python_reader reader = {.thread_pointer =
                                           space_word(space, thread + layout->thread_id)};
        if (!thread || !python_try_thread(space, layout, &reader, thread))
            continue;
        candidates++;
        if (find_slot_of(space, layout, thread, reader.thread_pointer))
            break;
    }
    return candidates > 0;
}

static bool holds_tid(struct space *space, uint64_t address, pid_t tid)
{
    pid_t held;
    return SPACE_READ(space, address, &held) && held == tid;
}

/* Without BPF the thread pointer is not known. The C library's record of a thread has its id. */
static uint64_t find_thread_pointer(struct space *space, const struct python_layout *layout,
                                    pid_t tid)
{
    uint64_t interpreter = space_word(space, layout->first_interpreter), thread = 0;
    for (int step = 0; step < SEARCH_STEPS_MAX; step++) {
        thread = next_thread(space, layout, &interpreter, thread);
        if (!thread && !interpreter)
            break;
        uint64_t pointer = thread ? space_word(space, thread + layout->thread_id) : 0;
        if (pointer && (holds_tid(space, pointer + GLIBC_THREAD_TID, tid) ||
                        holds_tid(space, pointer + MUSL_THREAD_TID, tid)))
            return pointer;
    }
    return 0;
}

void python_read_thread(struct space *space, const struct python_layout *layout,
                        const struct snapshot *thread, struct python_records *records)
{
    struct python_reader reader = {0};
    uint64_t pointer = thread->thread_pointer ?: find_thread_pointer(space, layout, thread->tid);
    enum python_search search = python_begin(space, layout, &reader, pointer);
    for (int step = 0; step < SEARCH_STEPS_MAX && search == PYTHON_SEARCH_GOES_ON; step++)
        search = python_search(space, layout, &reader);
    if (search != PYTHON_SEARCH_FOUND)
        return;

    /* Each frame can have an entry record after it. */
    struct python_record record = {0};
    while (records->count <= 2 * FRAMES_MAX && record.instruction != PYTHON_RECORD_END) {
        if (!python_next_record(space, layout, &reader, &record)) {
            records->count = 0;
            return;
        }
        VEC_PUSH(records, record);
    }
}
