/* What a drop's cause is called, and what it means. The numbers differ between kernels. */
#pragma once

#include "base/intern.h"
#include "kernel/host.h"
#include "kernel/symbols/symbols.h"
#include "trace/probes/drops/records.h"

#define LISTEN_OVERFLOW "TCP_LISTEN_OVERFLOW"

struct drop_cause {
    uint64_t number;  /* as in struct drop_key */
    const char *name; /* NULL if the kernel hides its functions' addresses */
    bool is_function;
    const char *meaning;   /* may be NULL */
    uint32_t harmless_for; /* a mask of enum drop_flags */
};

/* A zeroed one is empty. */
struct drop_causes {
    VEC_OF(struct drop_cause);
    struct intern_pool names;
    struct symbol_table functions; /* read when the first is needed */
    struct error functions_problem;
};

/* Adds the reasons that the running kernel's BTF has: none before Linux 5.17. */
void drop_causes_read(struct drop_causes *causes);
/* Adds the cause if it is new. Its name lasts as long as the list. */
struct drop_cause drop_causes_find(struct drop_causes *causes, const struct host *host,
                                   uint64_t number);
void drop_causes_free(struct drop_causes *causes);

/* Only for a reason or a function of that name, with no number. */
struct drop_cause drop_cause_named(const char *name);
