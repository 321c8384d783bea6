/*
 * Steps through code that has no unwind table, such as musl and most JITs' code. The stack also
 * holds return addresses that earlier calls left there, so a candidate must lead to further frames.
 */
#include "unwind/native/call_frames.h"
#include "unwind/native/native.h"
#include "unwind/spaces.h"

enum {
    WORD = sizeof(uint64_t),
    SCAN_MAX_BYTES = 16384,
    CANDIDATES_MAX = 32,
    TRIAL_STEPS = 3,
    /* How far below a return address the callee may have saved the frame pointer. */
    SAVED_REGISTERS_MAX = 16,
    /* What a thread's first functions and its thread-local variables may take. */
    STACK_START_MAX_BYTES = 1024,
};

/* From the file if the process has gone. */
static bool read_code(struct space *space, uint64_t address, void *bytes, size_t length)
{
    const struct region *region = space_region_at(space, address + length - 1);
    return region &&
           (space_read(space, address, bytes, length) ||
            (region->module && module_read(region->module, address - region->bias, bytes, length)));
}

#if UNWIND_X86
static bool follows_call(struct space *space, uint64_t pc)
{
    unsigned char code[7];
    if (!read_code(space, pc - sizeof(code), code, sizeof(code)))
        return false;
    /* An indirect call is ff and a byte whose `mod` and `rm` fields give its length. */
    for (size_t length = 2; length <= sizeof(code); length++) {
        const unsigned char *start = code + sizeof(code) - length;
        unsigned mod = start[1] >> 6, rm = start[1] & 7;
        size_t displacement = mod == 1 ? 1 : mod == 2 || (mod == 0 && rm == 5) ? 4 : 0;
        if (start[0] == 0xff && (start[1] >> 3 & 7) == 2 &&
            length == 2 + (mod != 3 && rm == 4) + displacement)
            return true;
    }
    return code[sizeof(code) - 5] == 0xe8;
}
#else
static bool follows_call(struct space *space, uint64_t pc)
{
    uint32_t code;
    /* bl, or blr with or without a signature. */
    return pc % sizeof(code) == 0 && read_code(space, pc - sizeof(code), &code, sizeof(code)) &&
           ((code & 0xfc000000) == 0x94000000 || (code & 0xfefff000) == 0xd63f0000);
}
#endif

static bool has_table(struct space *space, uint64_t pc)
{
    const struct region *region = space_region_at(space, pc - 1);
    return region && region->module && call_frame_at(region->module, pc - 1 - region->bias);
}

/* Whether the tables lead on from here, and to return addresses only. It adds no frame. */
static bool leads_on(struct walk trial)
{
    for (int i = 0; i < TRIAL_STEPS; i++) {
        enum step step = step_by_table(&trial);
        if (step != STEP_TAKEN)
            return step == STEP_NOT_MINE || (step == STEP_LAST && walk_pc(&trial) != 0 && i > 0);
        if (!trial.is_after_call || is_signal_return(trial.space, walk_pc(&trial)))
            return true;
        if (!follows_call(trial.space, walk_pc(&trial)))
            return false;
    }
    return true;
}

/*
 * The caller may need its frame pointer, which is as it was or among what the callee saved. On
 * arm64 the return address is not at the top of the callee's frame, so the SP is a guess too.
 */
static bool return_through(struct walk *walk, uint64_t slot, uint64_t pc)
{
    struct walk caller = *walk;
    for (uint64_t extra = 0; extra <= (UNWIND_X86 ? 0 : 256); extra += 2 * WORD) {
        walk_return_to(&caller, pc, slot + WORD + extra);
        uint64_t frame = walk->registers.at[REGISTER_FP];
        bool has_frame = walk_knows(walk, REGISTER_FP);
        for (uint64_t below = 1; below <= SAVED_REGISTERS_MAX; below++) {
            if (has_frame && frame > slot)
                walk_set(&caller, REGISTER_FP, frame);
            if ((below == 1 || (has_frame && frame > slot)) && leads_on(caller)) {
                *walk = caller;
                return true;
            }
            has_frame = slot - below * WORD >= walk_sp(walk) &&
                        walk_read(walk, slot - below * WORD, &frame);
        }
    }
    return false;
}

static bool scan_stack(struct walk *walk, uint64_t end)
{
    struct space *space = walk->space;
    int candidates = 0;
    for (uint64_t slot = walk_sp(walk); slot < end && candidates < CANDIDATES_MAX; slot += WORD) {
        uint64_t pc;
        if (!walk_read(walk, slot, &pc) || !space_region_at(space, without_signature(pc) - 1))
            continue;
        pc = without_signature(pc);
        if (!follows_call(space, pc) || !has_table(space, pc))
            continue;
        candidates++;
        if (return_through(walk, slot, pc))
            return true;
    }
    return false;
}

/* The kernel puts the arguments above the first thread's stack, and libc its record of any other.
 */
static bool is_near_stack_start(const struct walk *walk)
{
    return walk->space->image.start_stack - walk_sp(walk) <= STACK_START_MAX_BYTES ||
           walk->snapshot->thread_pointer - walk_sp(walk) <= STACK_START_MAX_BYTES;
}

#if !UNWIND_X86
static bool return_by_link(struct walk *walk)
{
    struct walk caller = *walk;
    walk_set(&caller, REGISTER_PC, without_signature(walk->registers.at[REGISTER_LR]));
    caller.registers.known &= ~REGISTER_BIT(REGISTER_LR);
    caller.is_after_call = true;
    if (!walk_knows(walk, REGISTER_LR) || !has_table(walk->space, walk_pc(&caller)) ||
        !leads_on(caller))
        return false;
    *walk = caller;
    return true;
}
#endif

enum step step_by_guess(struct walk *walk)
{
    const struct region *region = space_region_at(walk->space, walk_place(walk));
    struct walk by_pointer = *walk;
    bool has_pointer =
        walk_follow_frame_pointer(&by_pointer) && follows_call(walk->space, walk_pc(&by_pointer));
    uint64_t end = walk_sp(walk) + SCAN_MAX_BYTES;
    if (is_near_stack_start(walk))
        end = walk_sp(walk) + STACK_START_MAX_BYTES;
    /* A JIT keeps frame pointers. In a file, the pointer may be that of a caller further out. */
    if (has_pointer)
        end = region && region->module ? MIN(end, walk_sp(&by_pointer) - WORD) : 0;
    bool is_found = false;
#if !UNWIND_X86
    is_found = end && return_by_link(walk);
#endif
    is_found = is_found || scan_stack(walk, end);
    if (!is_found && !has_pointer)
        return is_near_stack_start(walk) ? STEP_LAST : STEP_FAILED;
    if (!is_found)
        *walk = by_pointer;
    walk->is_guessing = true;
    return STEP_TAKEN;
}
