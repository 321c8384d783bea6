/* Go: frames from the runtime's own tables, which a stripped program still has, and goroutines. */
#include <stdio.h>

#include "base/alloc.h"
#include "unwind/go/process.h"

_Static_assert(sizeof(struct go_plan) <= sizeof(((struct capture_plan *)0)->words), "it must fit");

static struct {
    VEC_OF(struct go_program *);
} programs;

static struct go_program *use_program(struct space *space, const struct region *code)
{
    VEC_FOREACH (program, &programs) {
        if ((*program)->binary->image.module == code->module) {
            (*program)->users++;
            return *program;
        }
    }
    struct go_binary *binary = go_binary_open(code->module, space, code->bias);
    if (!binary)
        return NULL;
    struct go_program *program = xcalloc(1, sizeof(*program));
    *program = (struct go_program){.binary = binary, .users = 1};
    VEC_PUSH(&programs, program);
    return program;
}

static void release_program(struct go_program *program)
{
    if (--program->users > 0)
        return;
    for (size_t i = 0; i < programs.count; i++) {
        if (programs.items[i] == program)
            programs.items[i] = programs.items[--programs.count];
    }
    go_binary_close(program->binary);
    free(program);
}

static void *attach(struct space *space)
{
    const struct region *found = space_program(space);
    if (!found || !found->module)
        return NULL;
    struct region code = *found;
    struct go_program *program = use_program(space, &code);
    if (!program)
        return NULL;
    struct go_process *process = xcalloc(1, sizeof(*process));
    *process = (struct go_process){
        .space = space, .program = program, .binary = program->binary, .bias = code.bias};
    return process;
}

static void detach(void *state)
{
    struct go_process *process = state;
    go_threads_free(&process->threads);
    release_program(process->program);
    free(process);
}

static void describe(void *state, struct runtime_report *report)
{
    const struct go_process *process = state;
    const struct go_binary *binary = process->binary;
    snprintf(report->version, sizeof(report->version), "%s", binary->version);
    if (!go_is_supported(binary))
        snprintf(report->problem, sizeof(report->problem),
                 "cgdbg reads Go 1.%d to 1.%d, and this is %s. It shows native frames and no "
                 "goroutines.",
                 GO_OLDEST_MINOR, GO_NEWEST_MINOR,
                 *binary->version ? binary->version : "an unknown release");
    else if (!binary->has_tables)
        snprintf(report->problem, sizeof(report->problem),
                 "The Go program's tables could not be read. cgdbg shows native frames and no "
                 "goroutines.");
    else if (process->problem)
        snprintf(report->problem, sizeof(report->problem), "%s", process->problem);
}

static void measure(void *state, struct runtime_report *report)
{
    struct go_slice processors = go_all_processors(state);
    report->gomaxprocs = processors.count ? figure_of(processors.count) : UNKNOWN_FIGURE;
}

static bool plan_capture(void *state, struct capture_plan *plan)
{
    const struct go_layout *layout = go_layout_of(state);
    if (!layout)
        return false;
    *plan = (struct capture_plan){.kind = CAPTURE_GO};
    memcpy(plan->words, &layout->plan, sizeof(layout->plan));
    return true;
}

/* Go has no word for a thread, but this is the moment at which its goroutine can be read. */
static void label_thread(void *state, const struct snapshot *thread, struct thread_label *label)
{
    (void)label;
    go_threads_note(state, thread);
}

DEFINE_LANGUAGE(go) = {
    .name = "go",
    .attach = attach,
    .detach = detach,
    .describe = describe,
    .measure = measure,
    .step = go_step,
    .plan_capture = plan_capture,
    .label_thread = label_thread,
    .list_tasks = go_list_goroutines,
};
