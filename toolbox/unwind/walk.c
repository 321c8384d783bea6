#include "unwind/walk.h"

#include "unwind/native/native.h"
#include "unwind/spaces.h"

enum {
    /* A runtime's stubs and adapters take a step and add no frame. */
    STEPS_MAX = 4 * FRAMES_MAX,
    /* Beyond any frame that keeps a frame pointer and is not most of a thread's stack. */
    FRAME_MAX_BYTES = 1 << 20,
};

bool walk_read(const struct walk *walk, uint64_t address, uint64_t *word)
{
    const struct snapshot *snapshot = walk->snapshot;
    if (!snapshot->is_sample)
        return SPACE_READ(walk->space, address, word);
    uint64_t offset = address - snapshot->stack_start;
    if (offset >= snapshot->stack_size || snapshot->stack_size - offset < sizeof(*word))
        return false;
    uint64_t first_page = offset / MEMORY_PAGE_BYTES;
    uint64_t last_page = (offset + sizeof(*word) - 1) / MEMORY_PAGE_BYTES;
    if (last_page >= 64 || (snapshot->missing_pages >> first_page & 1) ||
        (snapshot->missing_pages >> last_page & 1))
        return false;
    memcpy(word, snapshot->stack + offset, sizeof(*word));
    return true;
}

void walk_return_to(struct walk *walk, uint64_t pc, uint64_t sp)
{
    walk->registers.known = 0;
    walk_set(walk, REGISTER_PC, without_signature(pc));
    walk_set(walk, REGISTER_SP, sp);
    walk->is_after_call = true;
}

bool walk_follow_frame_pointer(struct walk *walk)
{
    uint64_t frame = walk->registers.at[REGISTER_FP], caller_frame, pc;
    if (!walk_knows(walk, REGISTER_FP) || frame % sizeof(pc) != 0 ||
        frame - walk_sp(walk) > FRAME_MAX_BYTES || !walk_read(walk, frame, &caller_frame) ||
        !walk_read(walk, frame + sizeof(pc), &pc) ||
        !space_region_at(walk->space, without_signature(pc) - 1))
        return false;
    walk_return_to(walk, pc, frame + 2 * sizeof(pc));
    walk_set(walk, REGISTER_FP, caller_frame);
    return true;
}

void walk_add(struct walk *walk, struct frame frame)
{
    frame.is_guessed |= walk->is_guessing;
    if (walk->count < FRAMES_MAX)
        VEC_PUSH(walk, {frame, walk_pc(walk), walk_sp(walk)});
    else
        walk->is_cut = true;
}

static enum step take_step(struct walk *walk)
{
    /* A runtime may know of code that is newer than the maps, so it is asked even then. */
    VEC_FOREACH (attachment, &walk->space->languages) {
        const struct language *language = attachment->language;
        enum step step = language->step ? language->step(attachment->state, walk) : STEP_NOT_MINE;
        if (step != STEP_NOT_MINE)
            return step;
    }
    /* A crash can be a jump to where there is no code, and its caller is then what matters. */
    bool is_crash = walk->count == 0 && walk->snapshot->capture_kind == CAPTURE_LOADED_FILES;
    return is_crash || space_region_at(walk->space, walk_place(walk)) ? native_step(walk)
                                                                      : STEP_FAILED;
}

/* The kernel found them by frame pointers, which the program may not keep. */
static void name_addresses(struct walk *walk)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= walk->snapshot->stack_size;
         at += sizeof(uint64_t)) {
        memcpy(&walk->registers.at[REGISTER_PC], walk->snapshot->stack + at, sizeof(uint64_t));
        walk->is_after_call = walk->is_guessing = at > 0;
        walk_add_native(walk);
    }
}

void walk_run(struct walk *walk)
{
    if (walk->snapshot->is_address_list)
        return name_addresses(walk);
    enum step step = walk_knows(walk, REGISTER_PC) ? STEP_TAKEN : STEP_FAILED;
    for (int steps = 0; step == STEP_TAKEN && steps < STEPS_MAX && !walk->is_cut; steps++) {
        uint64_t pc = walk_pc(walk), sp = walk_sp(walk);
        step = take_step(walk);
        if (step == STEP_TAKEN && walk_pc(walk) == pc && walk_sp(walk) == sp)
            step = STEP_FAILED;
    }
    walk->is_cut |= step != STEP_LAST;
    VEC_FOREACH (attachment, &walk->space->languages)
        if (attachment->language->finish)
            attachment->language->finish(attachment->state, walk);
    walk->is_cut |= walk->count > FRAMES_MAX;
    walk->count = MIN(walk->count, FRAMES_MAX);
}

void walk_free(struct walk *walk)
{
    VEC_FREE(walk);
}
