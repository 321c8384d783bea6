#include "applets/trace/common/stack_layouts.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "output/pprof.h"
#include "output/record.h"

const char *weight_key(enum flame_unit unit)
{
    return unit == FLAME_SAMPLES       ? "samples"
           : unit == FLAME_PAGE_FAULTS ? "faults"
                                       : "off_cpu_usec";
}

/* Replaces the list with all of a stack's names, the leaf first. */
static void list_names(const struct stack_layout *layout, const struct named_stack *stack,
                       const char *delimiter, struct name_list *names)
{
    names->count = 0;
    for (size_t i = 0; i < stack->kernel_depth; i++)
        VEC_PUSH(names, stack->kernel[i]);
    if (layout->is_delimited && stack->kernel_depth > 0 && stack->user)
        VEC_PUSH(names, delimiter);
    add_user_names(stack->user, names);
}

/* The heaviest comes last, as in BCC, where a terminal leaves it in view. */
void write_stacks_text(const struct stack_layout *layout)
{
    struct output *out = layout->out;
    struct name_list names = {0};
    for (size_t n = layout->rows->shown; n-- > 0;) {
        const struct stack_row *row = &layout->rows->items[n];
        output_newline(out);
        list_names(layout, row->stack, "--", &names);
        VEC_FOREACH (name, &names)
            output_line(out, "    %s", *name);
        output_text(out, "    %-16s %s (%d)", "-", row->stack->comm, row->stack->pid);
        if (!layout->container)
            output_text(out, " in %s", trace_owner_name(row->stack->owner));
        output_newline(out);
        output_line(out, "        %" PRIu64 " (%.1f%%)", row->weight,
                    100 * (double)row->weight / (double)layout->rows->total);
    }
    VEC_FREE(&names);
}

static void record_stack(struct output *out, const struct stack_row *row, const char *key)
{
    const struct named_stack *stack = row->stack;
    const struct stack *user = stack->user;
    record_begin_object(out, NULL);
    record_field(out, "container", stack->owner ? value_text(stack->owner->name) : NO_VALUE);
    record_field(out, "pid", value_int(stack->pid));
    record_field(out, "host_pid", value_int(stack->host_pid));
    record_field(out, "comm", value_text(stack->comm));
    record_field(out, key, value_uint(row->weight));
    record_begin_array(out, "kernel");
    for (size_t i = 0; i < stack->kernel_depth; i++)
        record_field(out, NULL, value_text(stack->kernel[i]));
    record_end(out);
    record_begin_array(out, "user");
    for (size_t i = 0; user && i < MAX(user->depth, 1); i++)
        record_field(out, NULL, value_text(user->depth ? user->frames[i].function : UNKNOWN_FRAME));
    record_end(out);
    record_field(out, "is_cut", value_bool(user && user->is_cut));
    record_field(out, "is_guessed", value_bool(user && stack_first_guess(user) < user->depth));
    record_end(out);
}

/* With its build id, a file's unnamed frames can be looked up elsewhere. */
static void record_binaries(const struct stack_layout *layout)
{
    AUTO(intern_free) struct intern_pool seen = {0};
    record_begin_array(layout->out, "binaries");
    VEC_FOREACH (stack, layout->profile) {
        for (size_t i = 0; stack->user && i < stack->user->depth; i++) {
            const char *file[] = {stack->user->frames[i].binary, stack->user->frames[i].build_id};
            size_t known = seen.count;
            if (!file[0] || intern(&seen, file, sizeof(file)) < known)
                continue;
            record_begin_object(layout->out, NULL);
            record_field(layout->out, "path", value_text(file[0]));
            record_field(layout->out, "build_id", value_optional_text(file[1]));
            record_end(layout->out);
        }
    }
    record_end(layout->out);
}

void write_stacks_json(const struct stack_layout *layout)
{
    struct output *out = layout->out;
    const char *key = weight_key(layout->rows->unit);
    record_begin_object(out, NULL);
    record_field(out, "elapsed_usec", value_uint(layout->elapsed_usec));
    record_field(out, key, value_uint(layout->rows->total));
    record_field(out, "lost", value_uint(layout->lost));
    record_begin_array(out, "stacks");
    for (size_t i = 0; i < layout->rows->shown; i++)
        record_stack(out, &layout->rows->items[i], key);
    record_end(out);
    if (layout->rows->unit != FLAME_USEC_OFF_CPU)
        write_top_functions(layout);
    record_binaries(layout);
    record_end(out);
}

static void graph_free(struct flame_graph *graph)
{
    for (size_t i = 0; i < graph->count; i++)
        free(graph->stacks[i].frames);
    free(graph->stacks);
}

static struct flame_graph fold(const struct stack_layout *layout)
{
    const struct stack_rows *rows = layout->rows;
    struct flame_graph graph = {.unit = rows->unit,
                                .stacks = xcalloc(rows->shown + 1, sizeof(*graph.stacks)),
                                .count = rows->shown};
    for (size_t n = 0; n < rows->shown; n++) {
        const struct named_stack *stack = rows->items[n].stack;
        struct name_list names = {0};
        list_names(layout, stack, "-", &names);
        size_t depth = names.count;
        VEC_PUSH(&names, stack->comm);
        if (!layout->container)
            VEC_PUSH(&names, trace_owner_name(stack->owner));
        for (size_t i = 0; i < names.count / 2; i++) {
            const char *inner = names.items[i];
            names.items[i] = names.items[names.count - 1 - i];
            names.items[names.count - 1 - i] = inner;
        }
        graph.stacks[n] =
            (struct flame_stack){names.items, names.count, names.count - depth,
                                 names.count - stack->kernel_depth, rows->items[n].weight};
    }
    flame_graph_sort(&graph);
    return graph;
}

static void join_frames(const struct flame_stack *stack, bool marks_kernel, struct buffer *line)
{
    buffer_set_length(line, 0);
    for (size_t i = 0; i < stack->depth; i++) {
        buffer_add_text(line, i ? ";" : "");
        /* Java's and Rust's names can hold semicolons, which would split the frame. */
        for (const char *c = stack->frames[i]; *c; c++)
            buffer_add_char(line, *c == ';' ? ':' : *c);
        buffer_add_text(line, marks_kernel && i >= stack->kernel_start ? "_[k]" : "");
    }
}

void write_stacks_folded(const struct stack_layout *layout)
{
    AUTO(graph_free) struct flame_graph graph = fold(layout);
    AUTO_BUFFER struct buffer line = {0};
    AUTO_BUFFER struct buffer next = {0};
    uint64_t weight = 0;
    for (size_t i = 0; i < graph.count; i++) {
        weight += graph.stacks[i].weight;
        join_frames(&graph.stacks[i], layout->marks_kernel, &line);
        if (i + 1 < graph.count) {
            join_frames(&graph.stacks[i + 1], layout->marks_kernel, &next);
            if (text_equal(line.data, next.data))
                continue;
        }
        output_line(layout->out, "%s %" PRIu64, buffer_text(&line), weight);
        weight = 0;
    }
}

void render_stacks_svg(const struct stack_layout *layout, struct buffer *file)
{
    static const char *const subjects[] = {[FLAME_SAMPLES] = "CPU profile",
                                           [FLAME_USEC_OFF_CPU] = "Time off the CPU",
                                           [FLAME_PAGE_FAULTS] = "Page faults"};
    AUTO(graph_free) struct flame_graph graph = fold(layout);
    AUTO_FREE char *title =
        xasprintf("%s of %s, %s", subjects[graph.unit], layout->container ?: "every container",
                  format_duration(layout->elapsed_usec).text);
    graph.title = title;
    flame_graph_render(&graph, file);
}

static void add_to_pprof(struct pprof *pprof, const struct named_stack *stack, uint64_t weight)
{
    struct {
        VEC_OF(struct pprof_frame);
    } frames = {0};
    for (size_t i = 0; i < stack->kernel_depth; i++)
        VEC_PUSH(&frames, {.function = stack->kernel[i], .binary = "[kernel]"});
    const struct stack *user = stack->user;
    size_t first_guess = user ? stack_first_guess(user) : 0;
    for (size_t i = 0; user && i < user->depth; i++) {
        const struct frame *frame = &user->frames[i];
        if (i == first_guess)
            VEC_PUSH(&frames, {.function = GUESS_MARK});
        VEC_PUSH(&frames, {frame->function, frame->file, frame->binary, frame->build_id,
                           frame->address, frame->line, frame->is_inlined});
    }
    if (user && user->is_cut)
        VEC_PUSH(&frames, {.function = user->depth ? CUT_MARK : UNKNOWN_FRAME});
    struct short_text pid = short_text_of("%d", stack->pid);
    const struct pprof_label labels[] = {
        {"container", trace_owner_name(stack->owner)}, {"pid", pid.text}, {"comm", stack->comm}};
    pprof_add(pprof, frames.items, frames.count, labels, ARRAY_LENGTH(labels), weight);
    VEC_FREE(&frames);
}

/* From the profile and not the rows, since pprof can show lines. */
int render_stacks_pprof(const struct stack_layout *layout, struct buffer *file)
{
    unsigned hertz = layout->profile->settings.sample_hertz;
    struct pprof *pprof =
        pprof_begin(layout->rows->unit, hertz ? USEC_PER_SEC * NSEC_PER_USEC / hertz : 0,
                    layout->started_usec, layout->elapsed_usec);
    VEC_FOREACH (stack, layout->profile) {
        uint64_t weight = stack_rows_weight(layout->rows, stack->weight);
        if (weight > 0)
            add_to_pprof(pprof, stack, weight);
    }
    return pprof_finish(pprof, file);
}
