/* What stacks.bpf.c reports. Both compilers read this file. */
#pragma once

#include "bpf/records.h"
#include "unwind/thread_state.h"

enum {
    KERNEL_DEPTH_MAX = 127, /* the default of kernel.perf_event_max_stack */
    COPY_PAGE_BYTES = 4096,
    COPY_PAGES_MAX = 16,
    PLACES_MAX = 65536,
    PLANS_MAX = 4096,
};

enum stack_source {
    STACKS_ON_CPU,      /* a weight is samples */
    STACKS_PAGE_FAULTS, /* faults */
    STACKS_OFF_CPU,     /* nanoseconds */
    STACKS_FOR_DUMP,    /* on the CPU and on leaving it, with no weight */
};

struct stack_settings {
    __u64 shortest_nsec, longest_nsec; /* of the sleeps to count */
    __u32 state_mask;                  /* of the same; 0 for all */
    __u16 skips_kernel, skips_user;
    __u32 source;
    __u32 sample_hertz;
};

enum stack_record_kind {
    STACK_COPIED,      /* the registers, and a copy of the stack */
    STACK_AFTER_SLEEP, /* the same, with the kernel's frames that its place had before */
    STACK_AT_REST,     /* only the registers, of a thread that is off the CPU */
    STACK_ADDRESSES,   /* of a 32-bit program: what the kernel found by its frame pointers */
    STACK_OF_KERNEL,   /* with no user side */
    STACK_WEIGHT,      /* only a struct stack_head */
};

/*
 * A place is one thread at one PC, SP and kernel stack. A thread can be there too often to copy its
 * stack each time, so most events only add to the place's weight, which belongs to its last stack.
 */
struct stack_head {
    struct task_event base; /* the task is left out of a STACK_WEIGHT */
    __u64 place;            /* or 0 */
    __u64 earlier_weight;   /* for the place's last stack */
    __u64 weight;           /* for this one */
    __u32 kind;
    __u32 is_leaving_cpu;
};

/* The kernel's frames follow it, leaf first, then the capture and then the stack. */
struct stack_record {
    struct stack_head head;
    struct image_id image;
    struct resting_state thread;
    __u64 stack_start, missing_pages;
    __u32 inner_tid, capture_kind;
    __u32 kernel_bytes, capture_bytes, stack_bytes;
    __s32 call_number; /* negative if it is in none */
};

/* In the map `places`. */
struct place {
    __u64 weight; /* that has not been sent */
    __u64 burst_start_nsec;
    __u32 burst_count, skipped_count;
};
