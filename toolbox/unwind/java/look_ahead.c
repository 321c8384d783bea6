#include "unwind/java/look_ahead.h"

enum {
    TARGETS_MAX = 128,
};

/* A word that may not be known. */
struct maybe {
    uint64_t value;
    bool is_known;
};

static const struct maybe unknown = {0};

static struct maybe get(const struct machine *machine, unsigned number)
{
    struct maybe word = unknown;
    word.is_known = machine_get(machine, number, &word.value);
    return word;
}

static void set(struct machine *machine, unsigned number, struct maybe word)
{
    machine->registers[number] = word.value;
    machine->known = (machine->known & ~(1U << number)) | (uint32_t)word.is_known << number;
    machine->popped &= ~(1U << number);
}

static struct maybe plus(struct maybe word, uint64_t addend)
{
    return (struct maybe){word.value + addend, word.is_known};
}

bool machine_load(struct look_ahead *look, const struct machine *machine, uint64_t address,
                  uint64_t *word)
{
    for (size_t i = 0; i < machine->store_count; i++) {
        if (machine->stores[i].address == address) {
            *word = machine->stores[i].value;
            return machine->stores[i].is_known;
        }
    }
    return address >= look->stack_start && look->read_stack(look, address, word);
}

static struct maybe load(struct look_ahead *look, const struct machine *machine,
                         struct maybe address)
{
    struct maybe word = unknown;
    word.is_known = address.is_known && machine_load(look, machine, address.value, &word.value);
    return word;
}

/* Stores past the limit are dropped. Those that link a frame to its caller come first. */
static void store(struct machine *machine, struct maybe address, struct maybe word)
{
    size_t i = 0;
    while (i < machine->store_count && machine->stores[i].address != address.value)
        i++;
    if (!address.is_known || i == MACHINE_STORES_MAX)
        return;
    machine->stores[i] = (struct machine_store){address.value, word.value, word.is_known};
    machine->store_count = MAX(machine->store_count, i + 1);
}

static void push(struct machine *machine, struct maybe word)
{
    set(machine, X86_RSP, plus(get(machine, X86_RSP), -UINT64_C(8)));
    store(machine, get(machine, X86_RSP), word);
}

static void pop(struct look_ahead *look, struct machine *machine, unsigned number)
{
    struct maybe word = load(look, machine, get(machine, X86_RSP));
    set(machine, X86_RSP, plus(get(machine, X86_RSP), 8));
    if (number != X86_NO_REGISTER) {
        set(machine, number, word);
        machine->popped |= 1U << number;
    }
}

static struct maybe address_of(const struct machine *machine, const struct instruction *instruction)
{
    struct maybe address = plus(get(machine, instruction->base), instruction->displacement);
    if (instruction->index == X86_NO_REGISTER)
        return address;
    struct maybe index = get(machine, instruction->index);
    return index.is_known ? plus(address, index.value << instruction->scale_shift) : unknown;
}

/* Other registers may have been changed by an instruction that is not tracked. */
static struct maybe stack_address_of(const struct machine *machine,
                                     const struct instruction *instruction)
{
    bool is_on_stack = instruction->base == X86_RSP || instruction->base == X86_RBP;
    return is_on_stack && instruction->is_wide ? address_of(machine, instruction) : unknown;
}

static void compute_with_constant(struct machine *machine, const struct instruction *instruction)
{
    enum {
        ADD = 0,
        AND = 4,
        SUBTRACT = 5,
        COMPARE_ONLY = 7,
    };
    unsigned operation = instruction->reg & 7;
    if (instruction->is_memory || operation == COMPARE_ONLY)
        return;
    struct maybe word = instruction->is_wide ? get(machine, instruction->base) : unknown;
    uint64_t constant = instruction->immediate;
    if (operation == ADD || operation == SUBTRACT)
        word = plus(word, operation == ADD ? constant : -constant);
    else if (operation == AND)
        word.value &= constant;
    else
        word = unknown;
    set(machine, instruction->base, word);
}

static void execute(struct look_ahead *look, struct machine *machine,
                    const struct instruction *instruction)
{
    unsigned reg = instruction->reg, base = instruction->base;
    bool is_memory = instruction->is_memory, is_wide = instruction->is_wide;
    switch (instruction->opcode) {
    case 0x50 ... 0x57:
        push(machine, get(machine, reg));
        break;
    case 0x58 ... 0x5f:
        pop(look, machine, reg);
        break;
    case 0x68: /* push a constant */
    case 0x6a:
    case 0x9c: /* pushf */
        push(machine, unknown);
        break;
    case 0x8f: /* pop to memory */
    case 0x9d: /* popf */
        pop(look, machine, X86_NO_REGISTER);
        break;
    case 0xff:
        if ((reg & 7) == 6) /* push from memory */
            push(machine, unknown);
        break;
    case 0xc9: /* leave */
        set(machine, X86_RSP, get(machine, X86_RBP));
        pop(look, machine, X86_RBP);
        break;
    case 0x81:
    case 0x83:
        compute_with_constant(machine, instruction);
        break;
    case 0x89: /* mov from a register */
        if (is_memory)
            store(machine, stack_address_of(machine, instruction), get(machine, reg));
        else
            set(machine, base, is_wide ? get(machine, reg) : unknown);
        break;
    case 0x8b: /* mov to a register */
        if (is_memory)
            set(machine, reg, load(look, machine, stack_address_of(machine, instruction)));
        else
            set(machine, reg, is_wide ? get(machine, base) : unknown);
        break;
    case 0x8d: /* lea */
        set(machine, reg, is_wide && is_memory ? address_of(machine, instruction) : unknown);
        break;
    case 0x03: /* add, and, sub and xor, in the form that HotSpot's assembler writes */
    case 0x23:
    case 0x2b:
    case 0x33:
    case 0x63:          /* movsxd */
    case 0xb8 ... 0xbf: /* mov a constant */
        set(machine, reg, unknown);
        break;
    default:
        break;
    }
}

static uint64_t target_of(const struct machine *machine, const struct instruction *instruction)
{
    return machine->pc + instruction->length + instruction->immediate;
}

static bool is_in_code(const struct look_ahead *look, uint64_t address)
{
    return address >= look->code_start && address < look->code_end;
}

bool look_ahead_leaves(const struct look_ahead *look, const struct machine *machine,
                       const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP_INDIRECT ||
           (instruction->flow == FLOW_JUMP && !is_in_code(look, target_of(machine, instruction)));
}

struct search {
    struct look_ahead *look;
    struct machine paths[LOOK_AHEAD_PATHS_MAX];
    size_t path_count;
    uint64_t targets[TARGETS_MAX];
    size_t target_count;
};

/* Each target is followed once, which ends loops. */
static bool claim_target(struct search *search, uint64_t target)
{
    for (size_t i = 0; i < search->target_count; i++)
        if (search->targets[i] == target)
            return false;
    if (search->target_count < TARGETS_MAX)
        search->targets[search->target_count++] = target;
    return is_in_code(search->look, target);
}

/* Takes a path one instruction further. */
static enum verdict advance(struct search *search, struct machine *path)
{
    struct look_ahead *look = search->look;
    uint8_t bytes[INSTRUCTION_MAX_BYTES];
    size_t size = MIN(sizeof(bytes), look->code_end - path->pc);
    struct instruction instruction;
    if (!is_in_code(look, path->pc) || !look->read_code(look, path->pc, bytes, size) ||
        !instruction_decode(bytes, size, &instruction))
        return VERDICT_DEAD_END;
    enum verdict verdict = look->judge(look, path, &instruction);
    if (verdict != VERDICT_GO_ON)
        return verdict;

    uint64_t target = target_of(path, &instruction);
    path->pc += instruction.length;
    path->is_after_call = instruction.flow == FLOW_CALL;
    switch (instruction.flow) {
    case FLOW_NEXT:
        if (instruction.is_basic)
            execute(look, path, &instruction);
        return VERDICT_GO_ON;
    case FLOW_CALL:
        set(path, X86_RAX, unknown);
        return VERDICT_GO_ON;
    case FLOW_BRANCH:
        if (search->path_count < LOOK_AHEAD_PATHS_MAX && claim_target(search, target)) {
            search->paths[search->path_count] = *path;
            search->paths[search->path_count++].pc = target;
        }
        return VERDICT_GO_ON;
    case FLOW_JUMP:
        path->pc = target;
        return claim_target(search, target) ? VERDICT_GO_ON : VERDICT_DEAD_END;
    default:
        return VERDICT_DEAD_END;
    }
}

bool look_ahead_run(struct look_ahead *look, struct machine *machine)
{
    struct search search; /* not zeroed, as it is large and this runs for most samples */
    search.look = look;
    search.paths[0] = *machine;
    search.path_count = 1;
    search.target_count = 0;
    size_t turn = 0;
    for (int step = 0; step < LOOK_AHEAD_STEPS_MAX && search.path_count; step++) {
        turn %= search.path_count;
        struct machine *path = &search.paths[turn];
        enum verdict verdict = advance(&search, path);
        if (verdict == VERDICT_GO_ON) {
            turn++;
            continue;
        }
        *machine = *path;
        if (verdict == VERDICT_FOUND)
            return true;
        if (path != &search.paths[--search.path_count])
            *path = search.paths[search.path_count];
    }
    if (search.path_count)
        *machine = search.paths[0];
    return false;
}
