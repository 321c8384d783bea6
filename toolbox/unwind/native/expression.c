/* The DWARF expressions that unwind tables use: for signal frames, the PLT and realigned stacks. */
#include <dwarf.h>

#include "unwind/native/call_frames.h"

enum {
    DEPTH_MAX = 16
};

struct machine {
    const struct walk *walk;
    const uint64_t *cfa;
    uint64_t values[DEPTH_MAX];
    size_t depth;
    bool is_value; /* and not the address at which the value is */
    bool has_failed;
};

static void push(struct machine *machine, uint64_t value)
{
    machine->has_failed |= machine->depth == DEPTH_MAX;
    if (!machine->has_failed)
        machine->values[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
    machine->has_failed |= machine->depth == 0;
    return machine->has_failed ? 0 : machine->values[--machine->depth];
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    machine->has_failed |= number >= REGISTER_COUNT || !walk_knows(machine->walk, (int)number);
    if (!machine->has_failed)
        push(machine, machine->walk->registers.at[number] + offset);
}

static void dereference(struct machine *machine)
{
    uint64_t word = 0, address = pop(machine);
    machine->has_failed |= !walk_read(machine->walk, address, &word);
    push(machine, word);
}

static void combine(struct machine *machine, uint8_t operation)
{
    uint64_t right = pop(machine), left = pop(machine);
    switch (operation) {
    case DW_OP_plus:
        return push(machine, left + right);
    case DW_OP_minus:
        return push(machine, left - right);
    case DW_OP_mul:
        return push(machine, left * right);
    case DW_OP_and:
        return push(machine, left & right);
    case DW_OP_shl:
        return push(machine, right < 64 ? left << right : 0);
    case DW_OP_ge:
        return push(machine, (int64_t)left >= (int64_t)right);
    default:
        machine->has_failed = true;
    }
}

static void operate(struct machine *machine, const Dwarf_Op *operation)
{
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(machine, operation->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(machine, operation->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(machine, operation->atom - DW_OP_breg0, operation->number);
    case DW_OP_bregx:
        return push_register(machine, operation->number, operation->number2);
    case DW_OP_regx:
        machine->is_value = true;
        return push_register(machine, operation->number, 0);
    case DW_OP_call_frame_cfa:
        machine->has_failed |= !machine->cfa;
        return push(machine, machine->cfa ? *machine->cfa : 0);
    case DW_OP_plus_uconst:
        return push(machine, pop(machine) + operation->number);
    case DW_OP_deref:
        return dereference(machine);
    case DW_OP_drop:
        pop(machine);
        return;
    case DW_OP_stack_value:
        machine->is_value = true;
        return;
    default:
        return combine(machine, operation->atom);
    }
}

bool expression_evaluate(struct expression expression, const struct walk *walk, const uint64_t *cfa,
                         uint64_t *value)
{
    struct machine machine = {.walk = walk, .cfa = cfa, .is_value = !cfa};
    for (size_t i = 0; i < expression.count && !machine.has_failed; i++)
        operate(&machine, &expression.operations[i]);
    if (!machine.is_value)
        dereference(&machine);
    *value = pop(&machine);
    return !machine.has_failed;
}
