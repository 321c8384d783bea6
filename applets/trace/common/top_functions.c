/* The table of the functions that have the most weight, in themselves and with what they call. */
#include <ctype.h>

#include "applets/trace/common/stack_layouts.h"
#include "base/alloc.h"
#include "output/table.h"

enum {
    /* An interpreted function has little weight of its own, so the rest are chosen by total. */
    SHOWN_BY_OWN = 10,
    SHOWN_MAX = 20,
    NAME_COLUMNS = 60,
};

struct function {
    const char *name, *file;
    uint64_t own, total;
    const struct named_stack *last_counted; /* so that a recursive one counts once */
};

struct functions {
    VEC_OF(struct function);
    struct intern_pool keys;
};

static void count(struct functions *functions, const struct named_stack *stack, const char *name,
                  const char *file, bool is_leaf)
{
    /* The profile keeps one copy of equal texts. */
    uint32_t number = intern(&functions->keys, (const char *[]){name, file}, 2 * sizeof(name));
    if (number == functions->count)
        VEC_PUSH(functions, {.name = name, .file = file});
    struct function *function = &functions->items[number];
    function->own += is_leaf ? stack->weight : 0;
    function->total += function->last_counted == stack ? 0 : stack->weight;
    function->last_counted = stack;
}

static void count_stack(struct functions *functions, const struct named_stack *stack)
{
    static const char kernel[] = "[kernel]", unknown[] = UNKNOWN_FRAME;
    for (size_t i = 0; i < stack->kernel_depth; i++)
        count(functions, stack, stack->kernel[i], kernel, i == 0);
    const struct stack *user = stack->user;
    for (size_t i = 0; user && i < user->depth; i++)
        count(functions, stack, user->frames[i].function,
              user->frames[i].file ?: user->frames[i].binary, i + stack->kernel_depth == 0);
    if (user && user->depth == 0)
        count(functions, stack, unknown, NULL, stack->kernel_depth == 0);
}

static int compare_totals(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    return COMPARE(b->total, a->total) ?: strcmp(a->name, b->name);
}

static int compare_own(const void *left, const void *right)
{
    return COMPARE(((const struct function *)right)->own, ((const struct function *)left)->own)
               ?: compare_totals(left, right);
}

/* A C++ or Rust name is mostly its type arguments, which would push the rest off the screen. */
static void write_name(struct buffer *cell, struct value name)
{
    bool is_long = strlen(name.text) > NAME_COLUMNS;
    size_t depth = 0;
    for (const char *c = name.text; *c; c++) {
        bool follows_type = c > name.text && (isalnum((unsigned char)c[-1]) || c[-1] == '_') &&
                            !memmem(name.text, (size_t)(c - name.text), "operator", 8);
        if (*c == '<' && is_long && (depth > 0 || follows_type))
            buffer_add_text(cell, depth++ ? "" : "<...");
        else if (*c == '>' && depth > 0)
            buffer_add_text(cell, --depth ? "" : ">");
        else if (depth == 0)
            buffer_add_char(cell, *c);
    }
}

static void write_file_name(struct buffer *cell, struct value path)
{
    const char *slash = strrchr(path.text, '/');
    buffer_add_text(cell, slash ? slash + 1 : path.text);
}

void write_top_functions(const struct stack_layout *layout)
{
    static const struct column columns[] = {
        {"own_pct", "OWN%", .right = true},
        {"total_pct", "TOTAL%", .right = true},
        {"file", "FILE", .format = write_file_name},
        {"function", "FUNCTION", .format = write_name},
        {0},
    };
    struct functions functions = {0};
    VEC_FOREACH (stack, layout->profile)
        count_stack(&functions, stack);
    VEC_SORT(&functions, compare_own);
    if (functions.count > SHOWN_BY_OWN)
        qsort(functions.items + SHOWN_BY_OWN, functions.count - SHOWN_BY_OWN,
              sizeof(*functions.items), compare_totals);
    functions.count = MIN(functions.count, SHOWN_MAX);
    VEC_SORT(&functions, compare_own);

    struct table table;
    table_begin(&table, layout->out, "functions", columns);
    double percent = (double)layout->rows->total / 100;
    VEC_FOREACH (function, &functions)
        table_add(&table, (struct value[]){value_real((double)function->own / percent),
                                           value_real((double)function->total / percent),
                                           value_optional_text(function->file),
                                           value_text(function->name)});
    table_end(&table);
    intern_free(&functions.keys);
    VEC_FREE(&functions);
}
