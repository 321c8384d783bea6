/*
 * Whole stacks, which no rule reads. They are for the thread dump and the flame graphs of `report`,
 * and come from the dumps and profiles that the rules' own evidence is made from.
 */
#pragma once

#include "sample/fields.h"

enum {
    KEPT_FRAMES_MAX = 128 /* the innermost of a stack; a mark stands for the rest */
};

/* clang-format off */
/* Threads, or one process's goroutines, that are in the same place. */
#define THREAD_GROUP_FIELDS(F) \
    F(GAUGE, count) \
    F(FLAG, are_goroutines) \
    F(TEXT, members) /* the first few: "7/9 (worker), 7/10 (worker)" */ \
    F(TEXT, state) /* in the kernel's words and its language's: "state S, in futex, BLOCKED" */ \
    F(TEXT, waits_for) \
    F(TEXT, frames) /* a line for each, innermost first: the function, a tab, and FILE:LINE */
DEFINE_STRUCT(thread_group, THREAD_GROUP_FIELDS)

#define THREAD_GROUPS_FIELDS(F) \
    F(GAUGE, left_out) /* groups; unknown if no dump was kept */ \
    F(LIST, groups, thread_group) /* the largest first */
DEFINE_STRUCT(thread_groups, THREAD_GROUPS_FIELDS)

#define FOLDED_STACK_FIELDS(F) \
    F(TEXT, frames) /* a line for each: the thread's name, and then the outermost function */ \
    F(GAUGE, weight)
DEFINE_STRUCT(folded_stack, FOLDED_STACK_FIELDS)

#define FOLDED_STACKS_FIELDS(F) \
    F(GAUGE, left_out_weight) /* of the lightest; unknown if no profile was kept */ \
    F(GAUGE, lost) /* events that never reached the profile */ \
    F(LIST, stacks, folded_stack)
DEFINE_STRUCT(folded_stacks, FOLDED_STACKS_FIELDS)
/* clang-format on */

struct stack_profile;
struct thread_dump;

void keep_thread_groups(const struct thread_dump *dump, struct thread_groups *kept);
/* The profile has its heaviest stacks first. */
void keep_folded_stacks(const struct stack_profile *profile, struct folded_stacks *kept);
