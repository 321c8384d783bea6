/* The language runtimes in a target's processes, read passively in the unwinder's sandbox. */
#pragma once

#include "container/target.h"
#include "unwind/notes.h"

struct running_language {
    pid_t pid; /* as the container sees it */
    char comm[COMM_SIZE];
    struct runtime_report report;
};

/* In order of host PID. */
struct language_list {
    VEC_OF(struct running_language);
    /* A sentence on the first process that could not be read, so that the list may lack some. */
    char *problem;
};

#define AUTO_LANGUAGES AUTO(language_list_free)

/* Every runtime, without its figures. */
void languages_collect(const struct target *target, struct language_list *list);
/* The figures of one language, whose runtime always has several threads: "go" or "java". */
void languages_measure(const struct target *target, const char *language,
                       struct language_list *list);
void language_list_free(struct language_list *list);
