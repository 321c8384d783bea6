#include "applets/trace/common/stack_rows.h"

static int compare_user_sides(const struct stack *a, const struct stack *b)
{
    if (!a || !b || a == b)
        return COMPARE(a != NULL, b != NULL);
    int order = COMPARE(a->depth, b->depth)
                    ?: COMPARE(a->is_cut, b->is_cut)
                    ?: COMPARE(stack_first_guess(a), stack_first_guess(b));
    for (size_t i = 0; i < a->depth && order == 0; i++)
        order = strcmp(a->frames[i].function, b->frames[i].function);
    return order;
}

static int compare_contents(const void *first, const void *second)
{
    const struct named_stack *a = ((const struct stack_row *)first)->stack;
    const struct named_stack *b = ((const struct stack_row *)second)->stack;
    int order = COMPARE((uintptr_t)a->owner, (uintptr_t)b->owner)
                    ?: COMPARE(a->host_pid, b->host_pid)
                    ?: strcmp(a->comm, b->comm) ?: COMPARE(a->kernel_depth, b->kernel_depth);
    for (size_t i = 0; i < a->kernel_depth && order == 0; i++)
        order = strcmp(a->kernel[i], b->kernel[i]);
    return order ?: compare_user_sides(a->user, b->user);
}

static int compare_weights(const void *first, const void *second)
{
    const struct stack_row *a = first, *b = second;
    return COMPARE(b->weight, a->weight) ?: compare_contents(a, b);
}

uint64_t stack_rows_weight(const struct stack_rows *rows, uint64_t weight)
{
    return rows->unit == FLAME_USEC_OFF_CPU ? weight / NSEC_PER_USEC : weight;
}

static void keep_process(struct stack_profile *profile, pid_t pid)
{
    size_t kept = 0;
    VEC_FOREACH (stack, profile) {
        if (stack->pid == pid)
            profile->items[kept++] = *stack;
        else
            free(stack->kernel);
    }
    profile->count = kept;
}

void stack_rows_make(struct stack_profile *profile, pid_t only_pid, struct stack_rows *rows)
{
    if (only_pid)
        keep_process(profile, only_pid);
    VEC_FOREACH (stack, profile)
        VEC_PUSH(rows, {stack, stack->weight});
    VEC_SORT(rows, compare_contents);
    size_t kept = 0;
    VEC_FOREACH (row, rows) {
        if (kept > 0 && compare_contents(&rows->items[kept - 1], row) == 0)
            rows->items[kept - 1].weight += row->weight;
        else
            rows->items[kept++] = *row;
    }
    rows->count = kept;
    VEC_SORT(rows, compare_weights);
    VEC_FOREACH (row, rows) {
        row->weight = stack_rows_weight(rows, row->weight);
        rows->total += row->weight;
    }
    while (rows->count > 0 && rows->items[rows->count - 1].weight == 0)
        rows->count--;
}

void add_user_names(const struct stack *user, struct name_list *names)
{
    if (!user)
        return;
    size_t first_guess = stack_first_guess(user);
    for (size_t i = 0; i < user->depth; i++) {
        if (i == first_guess)
            VEC_PUSH(names, GUESS_MARK);
        VEC_PUSH(names, user->frames[i].function);
    }
    if (user->is_cut)
        VEC_PUSH(names, user->depth ? CUT_MARK : UNKNOWN_FRAME);
}
