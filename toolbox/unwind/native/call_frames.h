/* A file's .eh_frame, as libdw reads it: for each address, where the caller's registers are. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/walk.h"

struct expression {
    const Dwarf_Op *operations;
    size_t count;
};

struct register_rule {
    int number;
    struct expression expression;
};

/* Registers that have no rule are as they were, if the ABI has a function preserve them. */
struct call_frame {
    struct expression cfa; /* the caller's SP */
    int return_register;
    bool is_outermost; /* the return address is undefined */
    bool is_signal;    /* the caller was interrupted, so its PC does not follow a call */
    VEC_OF(struct register_rule);
};

/* NULL if the tables do not cover the address. */
const struct call_frame *call_frame_at(struct module *module, uint64_t address);
void call_frames_free(struct call_frames *frames);

/* Gives the value that a DWARF expression stands for. The CFA's own has no `cfa`. */
bool expression_evaluate(struct expression expression, const struct walk *walk, const uint64_t *cfa,
                         uint64_t *value);
