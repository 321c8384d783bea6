/* What BPF programs record of a thread's user side. Both compilers read this file. */
#pragma once

#include <linux/types.h>

/* Registers have DWARF's numbers. */
#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#define UNWIND_X86 1
enum {
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_PC = 16,
};
#else
#define UNWIND_X86 0
enum {
    REGISTER_FP = 29,
    REGISTER_LR = 30,
    REGISTER_SP = 31,
    REGISTER_PC = 32,
};
#endif

enum {
    REGISTER_COUNT = REGISTER_PC + 1,
    CAPTURE_MAX_BYTES = 32768,
    CAPTURE_PLAN_WORDS = 31,
};

#define REGISTER_BIT(number) (1ULL << (number))

struct registers {
    __u64 at[REGISTER_COUNT];
    __u64 known; /* a REGISTER_BIT() for each that holds its value */
};

/* A thread as it is while it is not on a CPU. */
struct resting_state {
    struct registers registers;
    __u64 thread_pointer;
    __u64 switch_count;
    __u32 host_tid;
    __u32 is_running; /* after all, so the rest is out of date */
};

/* Tells one program from the next in a process, and from another process with the same PID. */
struct image_id {
    __u64 host_pid;
    __u64 start_code, start_stack;
};

/* The languages that keep frames where a copy of the stack does not reach. */
enum capture_kind {
    CAPTURE_NONE,
    CAPTURE_PYTHON,
    CAPTURE_GO,
    CAPTURE_NODE,
    CAPTURE_LOADED_FILES, /* not a language's: see unwind/loaded_files.h */
};

/* What a language tells its own BPF code about one process, such as addresses and offsets. */
struct capture_plan {
    __u64 kind;
    __u64 words[CAPTURE_PLAN_WORDS];
};
