/* Splits x86-64 code into instructions. It names only the operands that can bear on the stack. */
#pragma once

#include "base/macros.h"

/* As instructions number them, which is not how DWARF does. */
enum x86_register {
    X86_RAX = 0,
    X86_RDX = 2,
    X86_RSP = 4,
    X86_RBP = 5,
    X86_R13 = 13,
    X86_REGISTER_COUNT = 16,
    X86_NO_REGISTER = X86_REGISTER_COUNT,
};

enum {
    INSTRUCTION_MAX_BYTES = 15,
};

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_BRANCH,        /* goes on, or `immediate` bytes further */
    FLOW_JUMP,          /* `immediate` bytes further */
    FLOW_JUMP_INDIRECT, /* to its operand */
    FLOW_RETURN,
    FLOW_TRAP,
};

struct instruction {
    uint8_t length;
    enum flow flow;
    bool is_basic; /* its opcode is in the one-byte map */
    bool is_wide;  /* it works on 64 bits */
    uint8_t opcode;
    uint8_t reg; /* ModRM's register or opcode extension, or the register in the opcode */
    /* The other operand is the register `base`, or memory. Relative to RIP there is no base. */
    bool is_memory;
    uint8_t base, index, scale_shift;
    int64_t displacement, immediate;
};

/* False if the bytes do not hold a whole instruction. */
bool instruction_decode(const uint8_t *bytes, size_t size, struct instruction *instruction);
