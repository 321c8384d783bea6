/*
 * One step through Go code. A thread has three stacks: its goroutine's, the system stack on which
 * the runtime and C code run, and one for signals. The table gives the size of each frame, and the
 * runtime's records of the thread lead from one stack to the next.
 */
#include "base/text.h"
#include "unwind/go/places.h"
#include "unwind/go/process.h"
#include "unwind/native/native.h"

enum {
    WORD = sizeof(uint64_t),
    /* What an injected call pushes on arm64: the link register, and padding. */
    INJECTED_FRAME_BYTES = 16,
};

struct step_state {
    struct go_process *process;
    struct walk *walk;
    struct go_place place;
    struct go_thread thread; /* only once it is needed */
};

/* From the sample's own copy, or else from that of the goroutine's stack. */
static bool read_stack(const struct walk *walk, uint64_t address, uint64_t *word)
{
    const struct snapshot *sample = walk->snapshot;
    if (walk_read(walk, address, word))
        return true;
    if (sample->capture_kind != CAPTURE_GO ||
        sample->capture_size < sizeof(struct go_thread) + WORD)
        return false;
    const struct go_thread *thread = sample->capture;
    uint64_t offset = address - thread->copy_start;
    if (offset > sample->capture_size - sizeof(*thread) - WORD)
        return false;
    memcpy(word, (const char *)(thread + 1) + offset, WORD);
    return true;
}

static const char *last_function(const struct walk *walk)
{
    return walk->count ? walk->items[walk->count - 1].frame.function : NULL;
}

/* Go hides a wrapper unless it panicked. One that is running itself is kept too, for its time. */
static bool is_hidden(const struct walk *walk, const struct go_call *call)
{
    const char *callee = last_function(walk);
    return call->is_wrapper && callee && !text_equal(callee, "runtime.gopanic") &&
           !text_equal(callee, "runtime.sigpanic") && !text_equal(callee, "runtime.panicwrap");
}

static void add_frames(const struct step_state *step)
{
    struct walk *walk = step->walk;
    const struct go_binary *binary = step->process->binary;
    const struct go_call *calls = go_calls_of(binary, step->place);
    size_t count_before = walk->count;
    for (size_t i = 0; i < step->place.call_count; i++) {
        if (is_hidden(walk, &calls[i]))
            continue;
        walk_add(walk, (struct frame){.function = calls[i].function,
                                      .file = calls[i].file,
                                      .line = calls[i].line,
                                      .language = "go",
                                      .binary = binary->image.module->path,
                                      .build_id = binary->image.module->build_id,
                                      .address = walk_place(walk) - step->process->bias,
                                      .is_inlined = true});
    }
    if (walk->count > count_before)
        walk->items[walk->count - 1].frame.is_inlined = false;
}

static bool is_go_code(const struct go_process *process, uint64_t pc)
{
    return pc - process->bias - process->binary->text.start < process->binary->text.size;
}

/* Go code has a caller in Go, so any other address is garbage that must not be given a name. */
static enum step return_to(struct step_state *step, uint64_t pc, uint64_t sp)
{
    if (step->place.role != GO_CALLED_BY_C && !is_go_code(step->process, pc))
        return STEP_FAILED;
    walk_return_to(step->walk, pc, sp);
    return STEP_TAKEN;
}

/* Steps out of the frame, which starts at this SP. */
static enum step leave_frame(struct step_state *step, uint64_t sp)
{
    struct walk *walk = step->walk;
    uint64_t size = step->place.frame_size, pc;
#if UNWIND_X86
    if (!read_stack(walk, sp + size, &pc))
        return STEP_FAILED;
    return return_to(step, pc, sp + size + WORD);
#else
    pc = walk->registers.at[REGISTER_LR];
    if (size ? !read_stack(walk, sp, &pc) : !walk_knows(walk, REGISTER_LR) || pc == walk_pc(walk))
        return STEP_FAILED;
    return return_to(step, pc, sp + size);
#endif
}

static void set_link_register(struct walk *walk, uint64_t value)
{
#if UNWIND_X86
    (void)walk, (void)value;
#else
    if (value)
        walk_set(walk, REGISTER_LR, value);
#endif
}

static enum step leave_injected_call(struct step_state *step)
{
    struct walk *walk = step->walk;
    enum step result = leave_frame(step, walk_sp(walk));
    if (result != STEP_TAKEN)
        return result;
    walk->is_after_call = false;
    if (!UNWIND_X86) {
        uint64_t link;
        if (!read_stack(walk, walk_sp(walk), &link))
            return STEP_FAILED;
        walk_set(walk, REGISTER_SP, walk_sp(walk) + INJECTED_FRAME_BYTES);
        set_link_register(walk, link);
    }
    return STEP_TAKEN;
}

/* Goes on where the goroutine was when its thread left it. */
static enum step resume_goroutine(struct step_state *step)
{
    const struct go_thread *thread = &step->thread;
    if (!go_is_on_goroutine(thread, thread->saved_sp) ||
        return_to(step, thread->saved_pc, thread->saved_sp) != STEP_TAKEN)
        return STEP_FAILED;
    set_link_register(step->walk, thread->saved_lr);
    return STEP_TAKEN;
}

/* It keeps the g and an SP on the system stack. The g is 0 if it was called there to begin with. */
static enum step leave_c_call(struct step_state *step)
{
    uint64_t slots =
        walk_sp(step->walk) + (UNWIND_X86 && step->process->binary->minor < 22 ? 40 : 0);
    uint64_t g, sp;
    if (!step->walk->is_after_call ||
        !read_stack(step->walk, slots + (UNWIND_X86 ? WORD : 0), &g) ||
        !read_stack(step->walk, slots + (UNWIND_X86 ? 0 : WORD), &sp))
        return STEP_FAILED;
    return g ? resume_goroutine(step) : leave_frame(step, sp);
}

static bool has_frame(const struct walk *walk, const char *function)
{
    VEC_FOREACH (callee, walk) {
        if (text_equal(callee->frame.function, function))
            return true;
    }
    return false;
}

/* The record is of the innermost call, so it is of no use to one that a signal interrupted. */
static enum step leave_vdso_call(struct step_state *step)
{
    const struct go_thread *thread = &step->thread;
    if (!thread->vdso_sp)
        return leave_frame(step, walk_sp(step->walk));
    VEC_FOREACH (callee, step->walk) {
        if (callee->pc == thread->vdso_pc && callee->sp == thread->vdso_sp)
            return STEP_FAILED;
    }
    return return_to(step, thread->vdso_pc, thread->vdso_sp);
}

/* On arm64 it has no unwind table, and its frame pointers do not lead to a Go caller's SP. */
static enum step leave_vdso(struct go_process *process, struct walk *walk)
{
    const struct region *region = space_region_at(walk->space, walk_place(walk));
    struct step_state step = {.process = process, .walk = walk};
    if (!region || !region->module || !text_equal(region->module->path, "[vdso]") ||
        is_signal_return(walk->space, walk_pc(walk)) ||
        !go_thread_of(process, walk->snapshot, &step.thread) || !step.thread.vdso_sp)
        return STEP_NOT_MINE;
    walk_add_native(walk);
    return leave_vdso_call(&step);
}

static enum step switch_stacks(struct step_state *step)
{
    struct walk *walk = step->walk;
    const struct go_thread *thread = &step->thread;
    enum go_role role = step->place.role;
    /* The scheduler runs for no goroutine: the one that called it has been put aside. */
    if (walk->is_after_call &&
        (role == GO_MCALL || (role == GO_MORESTACK && has_frame(walk, "runtime.schedule"))))
        return STEP_LAST;
    if (!go_thread_of(step->process, walk->snapshot, &step->thread))
        return STEP_FAILED;
    if (role == GO_CALLS_VDSO)
        return leave_vdso_call(step);
    if (go_is_on_goroutine(thread, walk_sp(walk)))
        return leave_frame(step, walk_sp(walk)); /* before the switch, or after the way back */
    if (role == GO_CALLS_C)
        return leave_c_call(step);
    /* When it is called on the system stack, it stays there and soon jumps to its argument. */
    if (role == GO_SYSTEMSTACK && !walk->is_after_call && walk_sp(walk) != thread->system_sp)
        return leave_frame(step, walk_sp(walk));
    if (role == GO_MCALL || (role == GO_MORESTACK && !thread->stack_high))
        return STEP_LAST;
    return resume_goroutine(step);
}

enum step go_step(void *state, struct walk *walk)
{
    struct go_process *process = state;
    if (!is_go_code(process, walk_pc(walk)))
        return UNWIND_X86 ? STEP_NOT_MINE : leave_vdso(process, walk);
    struct step_state step = {
        .process = process,
        .walk = walk,
        .place = go_place_at(process->binary, walk_pc(walk) - process->bias, walk->is_after_call)};
    enum go_role role = step.place.role;
    if (step.place.call_count == 0)
        return STEP_NOT_MINE; /* Go's linker puts C code among its own */
    if (walk->count == 0 || (role != GO_EXIT && role != GO_PLACEHOLDER && role != GO_SIGNAL_RETURN))
        add_frames(&step);
    switch (role) {
    case GO_PLAIN:
    case GO_PLACEHOLDER:
    case GO_CALLED_BY_C:
        return leave_frame(&step, walk_sp(walk));
    case GO_OUTERMOST:
    case GO_EXIT:
        return STEP_LAST;
    case GO_INJECTED:
        return leave_injected_call(&step);
    case GO_SIGNAL_RETURN:
        return step_over_signal(walk) ? STEP_TAKEN : STEP_FAILED;
    case GO_MOVES_SP:
        /* Those that call C, such as for mmap(), keep a frame pointer. */
        return UNWIND_X86 && walk->is_after_call && walk_follow_frame_pointer(walk) ? STEP_TAKEN
                                                                                    : STEP_FAILED;
    default:
        return switch_stacks(&step);
    }
}
