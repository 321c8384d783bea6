/*
 * Loading and attaching an embedded BPF object. Nothing is pinned: every program and map lives by a
 * descriptor of this process, so the kernel removes them all however the process ends.
 */
#pragma once

#include "base/vec.h"
#include "bpf/records.h"
#include "kernel/capabilities.h"
#include "kernel/host.h"

/* For a descriptor's `uses`. CAP_SYS_RESOURCE lifts the locked-memory limit before Linux 5.11. */
#define TRACE_CAPABILITIES                                                                         \
    (INSPECT_CAPABILITIES | CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON) |                        \
     CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_SYS_RESOURCE))

/* How a kernel function is hooked. They are tried in this order. */
enum hook_kind {
    HOOKS_FENTRY,
    HOOKS_KPROBE,
    HOOKS_NONE, /* programs whose names start with "infer_" are loaded only then */
};

struct trace_program {
    const void *(*elf_bytes)(size_t *size); /* from the skeleton */
    const void *settings;                   /* for its section .rodata.settings, if it has one */
    size_t settings_size;
    const char *left_out;  /* names of programs not to load, separated by spaces; or NULL */
    unsigned roles;        /* the ROLE()s that it asks for, beside ROLE_TASKS */
    size_t ring_bytes;     /* a power of two; 0 for enough to announce cgroups */
    unsigned sample_hertz; /* for a perf_event program; 0 to run it at each page fault */
    enum hook_kind best_hooks;
    void (*before_attach)(void *context); /* to fill maps; may be NULL */
    void *context;
};

struct bpf_link_list {
    VEC_OF(struct bpf_link *);
};

/* A zeroed one is closed. */
struct loaded_program {
    struct bpf_object *object;
    struct bpf_link_list links;
    struct bpf_link_list filter_links; /* of the program that announces new cgroups */
    enum hook_kind hooks;
};

/*
 * Attaches in the order of the source. A failure names the capability or feature that is missing.
 * Unless `first` is NULL, the program uses that one's ring buffer and container filter.
 */
int program_load(const struct host *host, const struct trace_program *program,
                 const struct scope_settings *scope, const struct loaded_program *first,
                 struct loaded_program *loaded, struct error *err);
/* The maps stay readable. */
void links_detach(struct bpf_link_list *links);
void program_close(struct loaded_program *loaded);

/* Changes are backported, so the version does not tell. -1 if the kernel does not say. */
int tracepoint_argument_count(const char *name);

int program_map(const struct loaded_program *loaded, const char *name);
/* Runs an iterator program over all that it visits. */
int program_iterate(const struct loaded_program *loaded, const char *name, struct error *err);
/* Events that found the ring or a map full, or that the kernel did not run a program for. */
uint64_t program_lost(const struct loaded_program *loaded);
/* Whether the kernel ever skipped that one program, or will not say. */
bool program_missed_runs(const struct loaded_program *loaded, const char *name);

/* Calls visit() for each entry of a hash map. */
int program_read_map(const struct loaded_program *loaded, const char *name,
                     void (*visit)(void *context, const void *key, const void *value),
                     void *context, struct error *err);
