/* One step through a frame of the JVM's own code: interpreted, compiled, or a stub. */
#pragma once

#include "unwind/java/sites.h"
#include "unwind/walk.h"

struct java_code {
    const struct vm *vm;
    struct code_cache cache;
    struct sites sites;
    uint64_t call_stub_return;   /* where Java returns to when native code called it */
    bool has_records_everywhere; /* not only at calls and safepoints */
};

/* False while the JVM is still starting. */
bool java_code_open(struct java_code *code, const struct vm *vm);
void java_code_free(struct java_code *code);

/* The PC must be in the code cache. */
enum step java_step(struct java_code *code, struct walk *walk);
