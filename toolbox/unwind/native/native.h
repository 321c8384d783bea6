/* Machine code that no language has claimed: C, C++, Rust, and a JIT that cgdbg does not know. */
#pragma once

#include "unwind/walk.h"

#define NATIVE_LANGUAGE "native"

enum step native_step(struct walk *walk);

/* These three add no frame. */
/* By the file's .eh_frame. STEP_NOT_MINE if that has nothing for the PC. */
enum step step_by_table(struct walk *walk);
/* Across the kernel's signal frame, if the PC is at the code that returns from a handler. */
bool step_over_signal(struct walk *walk);
/* For code with no table: by what looks like a return address on the stack. */
enum step step_by_guess(struct walk *walk);

bool is_signal_return(struct space *space, uint64_t pc);

/* With no parameters, as perf shows them. False if it is not a mangled name. */
bool demangle(const char *name, struct buffer *plain);

/* Fills in module->functions from the best symbols that can be found, unless that is done. */
void read_function_names(struct space *space, struct module *module);

/* On arm64 a return address may carry a signature above its 48 bits. */
static inline uint64_t without_signature(uint64_t pc)
{
    return UNWIND_X86 ? pc : pc & ((UINT64_C(1) << 48) - 1);
}
