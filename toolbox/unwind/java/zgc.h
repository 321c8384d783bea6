/*
 * ZGC moves objects while the program runs, and corrects a reference only when it is next used. In
 * a thread that waits, that is not before the next collection. So a reference is looked up as the
 * JVM's load barrier would: its colour tells whether it is stale, and a table where the object
 * went.
 */
#pragma once

#include "unwind/java/vm.h"

struct zgc {
    bool is_generational;
    /* Addresses of the JVM's variables. */
    uint64_t good_colour, offset_mask;
    uint64_t tables[2]; /* of forwardings by granule: the young generation's, then the old's */
    /* Offsets in a forwarding. */
    uint64_t page_start, alignment_shift, entry_count, entries;
};

void zgc_open(const struct vm *vm, struct zgc *zgc);
/* Where the object is now. 0 for null, and if that is not certain. */
uint64_t zgc_resolve(const struct vm *vm, const struct zgc *zgc, uint64_t reference);

/* In bytes. The performance counters have these only as of some earlier moment. */
void zgc_measure(const struct vm *vm, struct figure *used, struct figure *committed);
