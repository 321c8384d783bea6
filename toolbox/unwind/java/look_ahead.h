/*
 * The JVM's code has no unwind tables, and its frames are described only at calls. A sample can
 * fall anywhere: in a prologue, an epilogue or a stub. So the code is followed forwards from the
 * PC, on paper, to the nearest place where the frame is known, such as a return. Both sides of each
 * branch are followed, and only what happens to the stack is tracked.
 */
#pragma once

#include "unwind/java/instruction.h"

enum {
    MACHINE_STORES_MAX = 32,
    LOOK_AHEAD_PATHS_MAX = 16,
    LOOK_AHEAD_STEPS_MAX = 4096,
};

struct machine {
    uint64_t pc;
    uint64_t registers[X86_REGISTER_COUNT];
    uint32_t known, popped; /* a bit for each register */
    bool is_after_call;
    size_t store_count;
    struct machine_store {
        uint64_t address, value;
        bool is_known;
    } stores[MACHINE_STORES_MAX];
};

enum verdict {
    VERDICT_GO_ON,
    VERDICT_DEAD_END,
    VERDICT_FOUND,
};

struct look_ahead {
    uint64_t code_start, code_end; /* a path ends where it leaves these */
    uint64_t stack_start;          /* what is below it is not in use yet */
    bool (*read_code)(struct look_ahead *look, uint64_t address, void *bytes, size_t length);
    bool (*read_stack)(struct look_ahead *look, uint64_t address, uint64_t *word);
    /* Is asked before each instruction. */
    enum verdict (*judge)(struct look_ahead *look, const struct machine *machine,
                          const struct instruction *instruction);
};

/* Whether the judge found its place. If not, *machine is the state in which the last path ended. */
bool look_ahead_run(struct look_ahead *look, struct machine *machine);
/* Whether the instruction is a jump that ends the path. */
bool look_ahead_leaves(const struct look_ahead *look, const struct machine *machine,
                       const struct instruction *instruction);

/* A word of the stack, as it would be by then. */
bool machine_load(struct look_ahead *look, const struct machine *machine, uint64_t address,
                  uint64_t *word);

static inline bool machine_get(const struct machine *machine, unsigned number, uint64_t *value)
{
    if (number >= X86_REGISTER_COUNT || !(machine->known >> number & 1))
        return false;
    *value = machine->registers[number];
    return true;
}
