/* Finds the caller of a frame that stopped where the JVM does not describe it. */
#pragma once

#include "unwind/java/step.h"

/* The interpreter's frame, in bytes from its frame pointer. It is the same from Java 11 to 25. */
enum {
    INTERPRETER_RETURN_ADDRESS = 8,
    INTERPRETER_CALLER_SP = -8,
    INTERPRETER_METHOD = -24,
    INTERPRETER_BYTECODE = -64,
    /* It holds the address of the bytecode, and on entry to a method the caller's SP. */
    REGISTER_R13 = 13,
};

struct caller {
    uint64_t pc, sp, fp, r13;
    bool knows_fp, knows_r13;
    bool is_guessed;
};

struct interpreted_frame {
    uint64_t method, bytecode;
};

/* The nearest record that a method's code leads to. */
struct record_ahead {
    uint32_t scope; /* 0 if there is none */
    bool is_poll;   /* for a safepoint; else it is at a call */
};

/* Whether a frame could be waiting at this PC, in Java or in native code. */
bool is_return_address(struct java_code *code, uint64_t pc);

/* For a whole frame at the walk's SP. */
bool caller_by_frame_size(struct java_code *code, const struct walk *walk, uint64_t frame_size,
                          struct caller *caller);
/* For any place in a blob. */
bool caller_by_looking_ahead(struct java_code *code, const struct walk *walk,
                             const struct blob *blob, struct caller *caller,
                             struct record_ahead *ahead);
/* frame->method is 0 if the code at the PC has no frame. It is filled in even with no caller. */
bool caller_of_interpreter(struct java_code *code, const struct walk *walk, bool may_be_partial,
                           struct interpreted_frame *frame, struct caller *caller);
