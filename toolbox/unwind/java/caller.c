#include "unwind/java/caller.h"

#include "unwind/java/look_ahead.h"

struct inquiry {
    struct look_ahead look; /* first, as the callbacks cast it back */
    struct java_code *code;
    const struct walk *walk;
    const struct blob *blob;
    struct debug_info info;
    struct record_ahead ahead;
    struct caller *caller;
    bool is_frameless;
};

static struct inquiry *inquiry_of(struct look_ahead *look)
{
    return (struct inquiry *)look;
}

static bool read_code(struct look_ahead *look, uint64_t address, void *bytes, size_t length)
{
    return space_read(inquiry_of(look)->walk->space, address, bytes, length);
}

static bool read_stack(struct look_ahead *look, uint64_t address, uint64_t *word)
{
    return walk_read(inquiry_of(look)->walk, address, word);
}

static void begin(struct inquiry *inquiry, struct machine *machine, struct java_code *code,
                  const struct walk *walk, struct caller *caller)
{
    /* DWARF's number for each register. */
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    *inquiry = (struct inquiry){
        .look = {.stack_start = walk_sp(walk), .read_code = read_code, .read_stack = read_stack},
        .code = code,
        .walk = walk,
        .caller = caller,
    };
    machine->pc = walk_pc(walk);
    machine->known = machine->popped = 0;
    machine->is_after_call = walk->is_after_call;
    machine->store_count = 0;
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++) {
        machine->registers[i] = walk->registers.at[numbers[i]];
        machine->known |= (uint32_t)walk_knows(walk, numbers[i]) << i;
    }
}

bool is_return_address(struct java_code *code, uint64_t pc)
{
    /* The interpreter pushes an address and jumps, so no call comes before it. */
    if (range_holds(code->cache.interpreter, pc))
        return true;
    if (code_cache_holds(&code->cache, pc))
        return site_at(code->vm, &code->cache, &code->sites, pc);
    const struct region *region = space_region_at(code->vm->space, pc);
    return region && region->module;
}

/* Native code calls Java only through a stub. */
static bool is_java_return_address(struct java_code *code, uint64_t pc)
{
    return code_cache_holds(&code->cache, pc) && is_return_address(code, pc);
}

static bool leave_whole_frame(struct inquiry *inquiry, const struct machine *machine,
                              uint64_t frame_size)
{
    struct caller caller = {0};
    if (!frame_size || !machine_get(machine, X86_RSP, &caller.sp))
        return false;
    caller.sp += frame_size;
    if (!machine_load(&inquiry->look, machine, caller.sp - 8, &caller.pc) ||
        !is_java_return_address(inquiry->code, caller.pc))
        return false;
    caller.knows_fp = machine_load(&inquiry->look, machine, caller.sp - 16, &caller.fp);
    *inquiry->caller = caller;
    return true;
}

bool caller_by_frame_size(struct java_code *code, const struct walk *walk, uint64_t frame_size,
                          struct caller *caller)
{
    struct inquiry inquiry;
    struct machine machine;
    begin(&inquiry, &machine, code, walk, caller);
    return leave_whole_frame(&inquiry, &machine, frame_size);
}

/* For a machine that has no frame left, and has `above` bytes to pop. */
static bool leave_to(struct inquiry *inquiry, const struct machine *machine, uint64_t pc,
                     uint64_t above)
{
    struct caller caller = {.pc = pc};
    if (!machine_get(machine, X86_RSP, &caller.sp))
        return false;
    caller.sp += above;
    caller.knows_fp = machine_get(machine, X86_RBP, &caller.fp);
    caller.knows_r13 = machine_get(machine, X86_R13, &caller.r13);
    *inquiry->caller = caller;
    return true;
}

static bool top_of_stack(struct inquiry *inquiry, const struct machine *machine, uint64_t *word)
{
    uint64_t sp;
    return machine_get(machine, X86_RSP, &sp) && machine_load(&inquiry->look, machine, sp, word);
}

/* On the way to a caller's exception handler, the return address is popped into RDX. */
static bool leave_by_exception(struct inquiry *inquiry, const struct machine *machine)
{
    uint64_t pc;
    return (machine->popped >> X86_RDX & 1) && machine_get(machine, X86_RDX, &pc) &&
           is_java_return_address(inquiry->code, pc) && leave_to(inquiry, machine, pc, 0);
}

static bool leave_by_return(struct inquiry *inquiry, const struct machine *machine)
{
    uint64_t pc;
    return top_of_stack(inquiry, machine, &pc) &&
           (inquiry->blob->kind == BLOB_METHOD ? is_java_return_address
                                               : is_return_address)(inquiry->code, pc) &&
           leave_to(inquiry, machine, pc, 8);
}

static bool leave_by_jump(struct inquiry *inquiry, const struct machine *machine, bool is_indirect)
{
    struct java_code *code = inquiry->code;
    enum blob_kind kind = inquiry->blob->kind;
    uint64_t pc;
    /* In a method that has a frame, an indirect jump is a `switch`. */
    if (is_indirect && kind == BLOB_METHOD && inquiry->blob->frame_size)
        return false;
    if (!top_of_stack(inquiry, machine, &pc) || !is_java_return_address(code, pc))
        return is_indirect && leave_by_exception(inquiry, machine);
    if (!leave_to(inquiry, machine, pc, 8))
        return false;
    /* An adapter moves the return address to make room for arguments. */
    bool needs_sp = !range_holds(code->cache.interpreter, pc) && pc != code->call_stub_return;
    return !(is_indirect && kind == BLOB_ADAPTER && needs_sp) ||
           machine_get(machine, X86_R13, &inquiry->caller->sp);
}

/* Also notes the first record that the search comes to. */
static bool has_whole_frame(struct inquiry *inquiry, const struct machine *machine,
                            const struct instruction *instruction)
{
    if (!inquiry->info.records.size)
        return machine->is_after_call;
    /* A poll is a `test` of memory. */
    bool is_poll = instruction->is_basic && instruction->opcode == 0x85 && instruction->is_memory;
    struct pc_record record;
    if ((!machine->is_after_call && !is_poll) ||
        !debug_info_find(inquiry->code->vm, &inquiry->info, machine->pc, &record) ||
        record.pc != machine->pc)
        return false;
    if (!inquiry->ahead.scope)
        inquiry->ahead = (struct record_ahead){record.scope, !machine->is_after_call};
    return true;
}

static enum verdict judge_blob(struct look_ahead *look, const struct machine *machine,
                               const struct instruction *instruction)
{
    struct inquiry *inquiry = inquiry_of(look);
    if (has_whole_frame(inquiry, machine, instruction) &&
        leave_whole_frame(inquiry, machine, inquiry->blob->frame_size))
        return VERDICT_FOUND;
    if (instruction->flow == FLOW_RETURN && leave_by_return(inquiry, machine))
        return VERDICT_FOUND;
    if (look_ahead_leaves(look, machine, instruction) &&
        leave_by_jump(inquiry, machine, instruction->flow == FLOW_JUMP_INDIRECT))
        return VERDICT_FOUND;
    return VERDICT_GO_ON;
}

static bool leave_by_frame_pointer(struct inquiry *inquiry, const struct machine *machine)
{
    struct machine at_link = *machine;
    at_link.known |= 1U << X86_RSP;
    return machine_get(machine, X86_RBP, &at_link.registers[X86_RSP]) &&
           leave_whole_frame(inquiry, &at_link, 16);
}

bool caller_by_looking_ahead(struct java_code *code, const struct walk *walk,
                             const struct blob *blob, struct caller *caller,
                             struct record_ahead *ahead)
{
    struct inquiry inquiry;
    struct machine machine;
    begin(&inquiry, &machine, code, walk, caller);
    inquiry.blob = blob;
    if (blob->kind == BLOB_METHOD)
        debug_info_open(code->vm, blob, &inquiry.info);
    inquiry.look.code_start = blob->code_start;
    inquiry.look.code_end = blob->end;
    inquiry.look.judge = judge_blob;
    bool is_found = look_ahead_run(&inquiry.look, &machine);
    *ahead = inquiry.ahead;
    if (is_found)
        return true;
    /* The search ended at a `switch`, or in code that is very long. Both are past the prologue. */
    if (blob->frame_size)
        return leave_whole_frame(&inquiry, &machine, blob->frame_size);
    return leave_by_frame_pointer(&inquiry, &machine) && (caller->is_guessed = true);
}

/* The search ends where the frame is whole, or where the code returns without one. */
static enum verdict judge_interpreter(struct look_ahead *look, const struct machine *machine,
                                      const struct instruction *instruction)
{
    struct inquiry *inquiry = inquiry_of(look);
    bool is_leave = instruction->is_basic && instruction->opcode == 0xc9;
    if (is_leave || instruction->flow == FLOW_RETURN)
        return VERDICT_FOUND;
    if (instruction->flow != FLOW_JUMP_INDIRECT)
        return VERDICT_GO_ON;
    uint64_t pc;
    if (!instruction->is_memory)
        inquiry->is_frameless =
            leave_by_exception(inquiry, machine) ||
            (machine_get(machine, instruction->base, &pc) &&
             is_java_return_address(inquiry->code, pc) && leave_to(inquiry, machine, pc, 0));
    return VERDICT_FOUND;
}

bool caller_of_interpreter(struct java_code *code, const struct walk *walk, bool may_be_partial,
                           struct interpreted_frame *frame, struct caller *caller)
{
    struct inquiry inquiry;
    struct machine machine;
    struct look_ahead *look = &inquiry.look;
    begin(&inquiry, &machine, code, walk, caller);
    *frame = (struct interpreted_frame){0};
    if (may_be_partial) {
        look->code_start = code->cache.interpreter.start;
        look->code_end = look->code_start + code->cache.interpreter.size;
        look->judge = judge_interpreter;
        look_ahead_run(look, &machine);
        if (inquiry.is_frameless)
            return true;
    }
    uint64_t fp;
    *caller = (struct caller){.knows_fp = true};
    if (!machine_get(&machine, X86_RBP, &fp) ||
        !machine_load(look, &machine, fp + INTERPRETER_METHOD, &frame->method))
        return false;
    /* A frame that is being built is to start at the first bytecode. */
    if (!machine_load(look, &machine, fp + INTERPRETER_BYTECODE, &frame->bytecode))
        frame->bytecode = 0;
    return machine_load(look, &machine, fp, &caller->fp) &&
           machine_load(look, &machine, fp + INTERPRETER_RETURN_ADDRESS, &caller->pc) &&
           machine_load(look, &machine, fp + INTERPRETER_CALLER_SP, &caller->sp) &&
           is_java_return_address(code, caller->pc);
}
