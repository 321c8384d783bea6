/* Processes in the order of their tree, with sums for each subtree. Any depth will do. */
#pragma once

#include "collect/processes.h"

/* What a set of processes uses. The sums leave out what is unknown, and say so. */
struct process_sum {
    size_t processes;
    uint64_t pss_bytes;
    double cpu_pct; /* with that of children which came and went during the sample */
    size_t unknown_pss, unknown_cpu;
};

struct tree_node {
    const struct process *process;
    size_t depth;
    bool is_last; /* of its parent's children */
    struct process_sum subtree;
};

/* Parents before their children. It borrows from the list. */
struct process_tree {
    VEC_OF(struct tree_node);
    struct process_sum total;
};

/* Orders two siblings. Where it gives 0, or is NULL, their PIDs do. */
typedef int tree_order(const struct tree_node *a, const struct tree_node *b, const void *context);

/* A process whose parent is not in the list is a root. */
void process_tree_build(const struct process_list *list, tree_order *order, const void *context,
                        struct process_tree *tree);
void process_tree_free(struct process_tree *tree);

/* Unknown if no process's share is known. */
struct figure process_sum_pss(const struct process_sum *sum);
double process_sum_cpu(const struct process_sum *sum);

/* The member that the container knows by this number. STATUS_FAILED if there is none. */
int target_find_process(const struct target *target, pid_t pid, struct process *found,
                        struct error *err);
