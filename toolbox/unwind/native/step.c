/* One step through machine code, by its unwind table or over a signal frame. */
#include "unwind/native/call_frames.h"
#include "unwind/native/native.h"

#if UNWIND_X86
/* rbx, rbp and r12 to r15. */
#define PRESERVED_REGISTERS 0xf048ULL
/* mov $15, %rax; syscall */
static const unsigned char signal_return[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
/* Where the kernel saves the registers, above the SP that the handler returns with. */
#define SAVED_REGISTERS_OFFSET 40
/* The place of each among those. */
static const unsigned char saved_order[REGISTER_COUNT] = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                                          1,  2,  3,  4,  5, 6, 7,  16};
#define SAVED_PLACE(number) saved_order[number]
#else
/* x19 to x29. */
#define PRESERVED_REGISTERS 0x3ff80000ULL
/* mov x8, #139; svc #0 */
static const unsigned char signal_return[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4};
#define SAVED_REGISTERS_OFFSET 312
#define SAVED_PLACE(number) (number)
#endif

static bool find_caller(const struct walk *walk, const struct call_frame *frame,
                        struct registers *caller)
{
    uint64_t cfa;
    int returns = frame->return_register;
    if (returns < 0 || returns >= REGISTER_COUNT ||
        !expression_evaluate(frame->cfa, walk, NULL, &cfa))
        return false;
    *caller = walk->registers;
    /* On arm64, a function that has not yet saved its return address still has it in a register. */
    caller->known &= PRESERVED_REGISTERS | (UNWIND_X86 ? 0 : REGISTER_BIT(returns));
    caller->at[REGISTER_SP] = cfa;
    caller->known |= REGISTER_BIT(REGISTER_SP);
    VEC_FOREACH (rule, frame) {
        caller->known &= ~REGISTER_BIT(rule->number);
        uint64_t value;
        if (expression_evaluate(rule->expression, walk, &cfa, &value))
            caller->known |= REGISTER_BIT(rule->number);
        caller->at[rule->number] = value;
    }
    uint64_t needed = REGISTER_BIT(returns) | REGISTER_BIT(REGISTER_SP);
    if ((caller->known & needed) != needed)
        return false;
    caller->at[REGISTER_PC] = without_signature(caller->at[returns]);
    caller->known = (caller->known & ~REGISTER_BIT(returns)) | REGISTER_BIT(REGISTER_PC);
    return true;
}

enum step step_by_table(struct walk *walk)
{
    const struct region *region = space_region_at(walk->space, walk_place(walk));
    const struct call_frame *frame =
        region && region->module ? call_frame_at(region->module, walk_place(walk) - region->bias)
                                 : NULL;
    if (!frame)
        return STEP_NOT_MINE;
    if (frame->is_outermost)
        return STEP_LAST;
    struct registers caller;
    if (!find_caller(walk, frame, &caller))
        return STEP_FAILED;
    if (caller.at[REGISTER_PC] == 0)
        return frame->is_signal ? STEP_FAILED : STEP_LAST;
    walk->registers = caller;
    walk->is_after_call = !frame->is_signal;
    return STEP_TAKEN;
}

bool is_signal_return(struct space *space, uint64_t pc)
{
    unsigned char code[sizeof(signal_return)];
    return SPACE_READ(space, pc, &code) && memcmp(code, signal_return, sizeof(code)) == 0;
}

/* musl has no table for this code, and neither has arm64's vDSO. */
bool step_over_signal(struct walk *walk)
{
    if (!is_signal_return(walk->space, walk_pc(walk)))
        return false;
    struct registers saved = {.known = REGISTER_BIT(REGISTER_COUNT) - 1};
    uint64_t first = walk_sp(walk) + SAVED_REGISTERS_OFFSET;
    for (int number = 0; number < REGISTER_COUNT; number++) {
        uint64_t word;
        if (!walk_read(walk, first + SAVED_PLACE(number) * sizeof(word), &word))
            return false;
        saved.at[number] = word;
    }
    walk->registers = saved;
    walk->is_after_call = false;
    return true;
}

enum step native_step(struct walk *walk)
{
    walk_add_native(walk);
    enum step step = step_by_table(walk);
    if (step != STEP_NOT_MINE)
        return step;
    return step_over_signal(walk) ? STEP_TAKEN : step_by_guess(walk);
}
