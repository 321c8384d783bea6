/*
 * Where the runtime keeps things in one program. The offsets come from the program's own type data,
 * which the garbage collector needs and so no stripping removes.
 */
#pragma once

#include "unwind/go/binary.h"
#include "unwind/go/thread.h"

enum {
    GO_G_MAX_BYTES = 1024 /* that the members below can be from the start of a g */
};

/* The members have the runtime's names. */
struct go_layout {
    struct go_plan plan;
    uint64_t g_sched_g, g_syscallpc, g_atomicstatus, g_waitreason, g_tracking_seq, g_startpc;
    uint64_t g_size; /* up to the last member that is read */
    uint64_t p_id, p_sudogcache, p_sudogbuf;
};

/* `data` is the binary's image, or a process if the file has no pointers. */
bool go_find_layout(struct go_binary *binary, struct go_image *data, struct go_layout *layout);
/* The address of the array of strings that g.waitreason indexes, or 0. */
uint64_t go_find_wait_reasons(const struct go_binary *binary, struct go_image *data);
