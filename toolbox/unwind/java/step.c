#include "unwind/java/step.h"

#include <stdio.h>

#include "unwind/java/caller.h"
#include "unwind/java/methods.h"

enum {
    /* Only a stack's first few frames need it, and those through which native code calls Java. */
    LOOK_AHEADS_MAX = 32,
    MEMO_LOOK_AHEADS = 3, /* where a walk counts them */
};

bool java_code_open(struct java_code *code, const struct vm *vm)
{
    code->vm = vm;
    code->call_stub_return = vm_word(vm, vm->at.call_stub_return);
    code->has_records_everywhere = vm_flag(vm, "DebugNonSafepoints");
    return code->call_stub_return && code_cache_open(vm, &code->cache);
}

void java_code_free(struct java_code *code)
{
    code_cache_free(&code->cache);
    sites_free(&code->sites);
}

static bool may_look_ahead(struct walk *walk)
{
    return walk->memo[MEMO_LOOK_AHEADS]++ < LOOK_AHEADS_MAX;
}

static enum step return_to(struct walk *walk, const struct caller *caller)
{
    walk_return_to(walk, caller->pc, caller->sp);
    if (caller->knows_fp)
        walk_set(walk, REGISTER_FP, caller->fp);
    if (caller->knows_r13)
        walk_set(walk, REGISTER_R13, caller->r13);
    walk->is_guessing |= caller->is_guessed;
    return STEP_TAKEN;
}

static void add_stub(struct walk *walk, const char *name)
{
    char text[128];
    snprintf(text, sizeof(text), "[JVM %s]", name);
    walk_add(walk, (struct frame){.function = space_keep_text(walk->space, text, strlen(text)),
                                  .language = "java"});
}

static enum step step_interpreter(struct java_code *code, struct walk *walk)
{
    /* R13 is lost at a Java frame. Once one has been called, its caller's frame is whole. */
    bool is_innermost = walk_knows(walk, REGISTER_R13);
    struct interpreted_frame found;
    struct caller caller;
    bool has_caller =
        caller_of_interpreter(code, walk, is_innermost && may_look_ahead(walk), &found, &caller);
    if (!found.method) {
        add_stub(walk, "interpreter");
        return has_caller ? return_to(walk, &caller) : STEP_FAILED;
    }
    struct address_range bytecodes = method_bytecodes(code->vm, found.method);
    uint64_t bytecode = found.bytecode ?: bytecodes.start;
    /* This tells a frame from whatever else the frame pointer may point at. */
    bool is_frame = !bytecodes.size || range_holds(bytecodes, bytecode);
    /* The frame's copy is only brought up to date for a call. */
    if (is_innermost && range_holds(bytecodes, walk->registers.at[REGISTER_R13]))
        bytecode = walk->registers.at[REGISTER_R13];
    struct frame frame;
    if (!is_frame || !method_frame(code->vm, found.method, bytecode - bytecodes.start, &frame)) {
        add_stub(walk, "interpreter");
        return STEP_FAILED;
    }
    walk_add(walk, frame);
    return has_caller ? return_to(walk, &caller) : STEP_FAILED;
}

/* Drops the inner frames of a chain that another chain does not share. Returns how many. */
static size_t drop_unshared(struct frame *frames, size_t count, const struct frame *others,
                            size_t other_count)
{
    size_t dropped = count;
    while (dropped && other_count &&
           frames[dropped - 1].function == others[other_count - 1].function) {
        if (frames[--dropped].line != others[--other_count].line) {
            frames[dropped].line = 0;
            break;
        }
    }
    return dropped;
}

/*
 * The compilers record what was inlined only at calls and safepoints. The next record alone would
 * often name a neighbour of the method that is running. So between two records, only the methods
 * that both have are shown. A poll is the exception: it ends a loop, and the PC is in that loop.
 */
static bool add_method_between_records(struct java_code *code, struct walk *walk,
                                       const struct blob *blob, struct record_ahead ahead)
{
    const struct vm *vm = code->vm;
    struct debug_info info;
    struct pc_record record;
    struct frame frames[SCOPES_MAX], others[SCOPES_MAX];
    debug_info_open(vm, blob, &info);
    if (code->has_records_everywhere)
        ahead.scope = debug_info_find(vm, &info, walk_place(walk) + 1, &record) ? record.scope : 0;
    size_t count = debug_info_frames(vm, &info, ahead.scope, frames), first = 0;
    if (ahead.scope && !ahead.is_poll && !code->has_records_everywhere) {
        bool has_record = debug_info_find_before(vm, &info, walk_pc(walk) + 1, &record);
        size_t other_count = debug_info_frames(vm, &info, has_record ? record.scope : 0, others);
        first = drop_unshared(frames, count, others, other_count);
    }
    for (size_t i = first; i < count; i++)
        walk_add(walk, frames[i]);
    return first < count;
}

static void add_blob_stub(struct java_code *code, struct walk *walk, const struct blob *blob)
{
    char name[sizeof(blob->name)];
    bool is_named = !blob->frame_size && code_cache_name_stub(code->vm, &code->cache,
                                                              walk_place(walk), name, sizeof(name));
    add_stub(walk, is_named ? name : blob->name);
}

static enum step step_anywhere(struct java_code *code, struct walk *walk)
{
    struct blob blob;
    struct caller caller;
    struct record_ahead ahead = {0};
    if (!code_cache_find(code->vm, &code->cache, walk_pc(walk), &blob)) {
        add_stub(walk, "freed code");
        return STEP_FAILED;
    }
    bool has_caller =
        may_look_ahead(walk) && caller_by_looking_ahead(code, walk, &blob, &caller, &ahead);
    if (blob.kind != BLOB_METHOD)
        add_blob_stub(code, walk, &blob);
    else if (!add_method_between_records(code, walk, &blob, ahead))
        return STEP_FAILED;
    return has_caller ? return_to(walk, &caller) : STEP_FAILED;
}

static struct site *site_before_deopt(struct java_code *code, const struct walk *walk,
                                      const struct site *handler)
{
    uint64_t method = handler->blob.address, pc;
    uint32_t offset = vm_u32(code->vm, method + code->vm->at.nmethod_original_pc);
    if (!walk_read(walk, walk_sp(walk) + offset, &pc))
        return NULL;
    struct site *site = site_at(code->vm, &code->cache, &code->sites, pc);
    return site && site->blob.address == method && site->is_described ? site : NULL;
}

static enum step step_after_call(struct java_code *code, struct walk *walk)
{
    struct site *site = site_at(code->vm, &code->cache, &code->sites, walk_pc(walk));
    if (site && site->is_deopt_handler)
        site = site_before_deopt(code, walk, site);
    if (!site)
        return STEP_FAILED;
    if (!site->is_described)
        return step_anywhere(code, walk);

    size_t count_before = walk->count;
    if (site->blob.kind != BLOB_METHOD)
        add_stub(walk, site->blob.name);
    else if (!site_read_frames(code->vm, site))
        return STEP_FAILED;
    for (size_t i = 0; i < site->frame_count; i++)
        walk_add(walk, site->frames[i]);
    bool is_exact = site->scope != 0;
    struct caller caller;
    if (caller_by_frame_size(code, walk, site->blob.frame_size, &caller))
        return return_to(walk, &caller);
    if (is_exact)
        return STEP_FAILED;
    /* Stubs and wrappers push more around some of their calls. */
    walk->count = count_before;
    return step_anywhere(code, walk);
}

enum step java_step(struct java_code *code, struct walk *walk)
{
    if (range_holds(code->cache.interpreter, walk_pc(walk)))
        return step_interpreter(code, walk);
    if (walk_pc(walk) == code->call_stub_return)
        return walk_follow_frame_pointer(walk) ? STEP_TAKEN : STEP_FAILED;
    return walk->is_after_call ? step_after_call(code, walk) : step_anywhere(code, walk);
}
