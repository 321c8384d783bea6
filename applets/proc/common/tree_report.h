/* The tree that `pstree` and `treetop` print. */
#pragma once

#include "collect/proc/tree.h"
#include "output/output.h"

struct tree_layout {
    bool with_subtrees; /* columns for each subtree's sums */
    bool with_pss;
    bool by_path; /* the program's path in place of its command line */
    bool never_cut;
    size_t max_rows; /* 0 for all */
};

/* The total line and the rows; under --json, fields of the open record. */
void tree_report_write(struct output *out, const struct process_tree *tree, uint64_t interval_usec,
                       struct tree_layout layout);
