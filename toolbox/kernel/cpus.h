/* Lists of CPUs as the kernel writes them: "0-3,8,10-11". They can have gaps. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct cpu_list {
    VEC_OF(int);
};

/* -EBADMSG unless the ranges rise. An empty text is an empty list. */
int cpu_list_parse(const char *text, struct cpu_list *cpus);
int cpu_list_read(int root_fd, const char *path, struct cpu_list *cpus, struct error *err);
int cpu_list_read_online(int root_fd, struct cpu_list *cpus, struct error *err);
bool cpu_list_contains(const struct cpu_list *cpus, int cpu);
void cpu_list_free(struct cpu_list *cpus);
