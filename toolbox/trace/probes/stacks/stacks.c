#include "trace/probes/stacks/stacks.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "stacks.skel.h"
#include "trace/session.h"

static void configure(const void *settings, struct trace_program *program)
{
    program->sample_hertz = ((const struct stack_settings *)settings)->sample_hertz;
    program->left_out = program->sample_hertz ? "on_switch" : "on_sample";
}

static void keep_stack(struct probe_run *run, const struct trace_event *base, const void *record,
                       size_t size)
{
    (void)base;
    struct stack_profile *profile = run->context;
    const struct record_head *event = record;
    const struct trace_names *names = &run->session->names;
    /* It is sent only once, so it is kept for as long as its cgroup may yet get an owner. */
    const struct traced_cgroup *cgroup = trace_names_find(names, event->cgroup);
    if (!trace_names_want(names, cgroup->owner) && cgroup->is_settled)
        return;
    struct stack_event *copy = xcalloc(1, sizeof(*copy));
    memcpy(copy, event, MIN(size, sizeof(*copy)));
    VEC_PUSH(&profile->seen, copy);
}

static void prepare_new_stacks(struct probe_run *run)
{
    struct stack_profile *profile = run->context;
    if (profile->prepared < profile->seen.count)
        symbolizer_prepare(&profile->symbolizer, profile->seen.items + profile->prepared,
                           profile->seen.count - profile->prepared, false);
    profile->prepared = profile->seen.count;
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE((*(struct stack_event *const *)a)->id, (*(struct stack_event *const *)b)->id);
}

static int compare_with_id(const void *id, const void *item)
{
    return COMPARE(*(const uint64_t *)id, (*(struct stack_event *const *)item)->id);
}

/* The tracer's own frames, on top of a stack that was taken at a tracepoint. */
static size_t tracing_depth(const struct symbolizer *symbolizer, const struct stack_event *event)
{
    size_t depth = 0;
    for (size_t i = 0; i < event->kernel_depth; i++) {
        const char *name = symbolizer_kernel_name(symbolizer, event, i);
        if (text_after(name, "bpf_trace_run") || text_after(name, "__bpf_trace_sched_switch") ||
            text_after(name, "__traceiter_sched_switch"))
            depth = i + 1;
    }
    return depth;
}

static void name_frames(struct symbolizer *symbolizer, const struct stack_event *event,
                        size_t first, struct named_stack *stack)
{
    stack->frames = xcalloc(event->kernel_depth + event->user_depth + 1, sizeof(*stack->frames));
    for (size_t i = first; i < event->kernel_depth; i++)
        stack->frames[stack->depth++] = symbolizer_kernel_name(symbolizer, event, i);
    stack->kernel_depth = stack->depth;
    for (size_t i = 0; i < event->user_depth; i++)
        stack->frames[stack->depth++] = symbolizer_user_name(symbolizer, event, i);
}

static void add_weight(struct stack_profile *profile, uint64_t id, uint64_t weight)
{
    struct stack_event **found = VEC_SEARCH(&profile->seen, &id, compare_with_id);
    if (!found || weight == 0)
        return;
    const struct stack_event *event = *found;
    const struct trace_names *names = &profile->run.session->names;
    const struct trace_owner *owner = trace_names_find(names, event->base.head.cgroup)->owner;
    if (!trace_names_want(names, owner))
        return;
    struct named_stack *stack = VEC_ADD(profile);
    stack->owner = owner;
    stack->pid = trace_owner_pid(owner, &event->base.task.pids);
    stack->host_pid = event->image.host_pid;
    stack->weight = weight;
    memcpy(stack->comm, event->base.task.comm, TASK_COMM_SIZE);
    size_t first = profile->settings.sample_hertz ? 0 : tracing_depth(&profile->symbolizer, event);
    name_frames(&profile->symbolizer, event, first, stack);
}

static void take_weight(void *context, const void *key, const void *value)
{
    add_weight(context, *(const uint64_t *)key, *(const uint64_t *)value);
}

/* A thread that blocks and never comes back is the one that is being looked for. */
static void take_unfinished_sleep(void *context, const void *key, const void *value)
{
    (void)key;
    struct stack_profile *profile = context;
    const struct sleep *sleep = value;
    uint64_t end = profile->run.session->stopped_usec * NSEC_PER_USEC;
    uint64_t slept = end - MIN(end, sleep->since_nsec);
    if (slept >= profile->settings.shortest_nsec && slept <= profile->settings.longest_nsec)
        add_weight(profile, sleep->stack, slept);
}

static int compare_contents(const void *first, const void *second)
{
    const struct named_stack *a = first, *b = second;
    int order = COMPARE((uintptr_t)a->owner, (uintptr_t)b->owner)
                    ?: COMPARE(a->host_pid, b->host_pid)
                    ?: strcmp(a->comm, b->comm)
                    ?: COMPARE(a->depth, b->depth)
                    ?: COMPARE(a->kernel_depth, b->kernel_depth);
    for (size_t i = 0; i < a->depth && order == 0; i++)
        order = strcmp(a->frames[i], b->frames[i]);
    return order;
}

static int compare_weights(const void *first, const void *second)
{
    const struct named_stack *a = first, *b = second;
    return COMPARE(b->weight, a->weight) ?: compare_contents(a, b);
}

/* Stacks that differ only in the addresses within their functions are one. */
static void merge(struct stack_profile *profile)
{
    VEC_SORT(profile, compare_contents);
    size_t kept = 0;
    VEC_FOREACH (stack, profile) {
        if (kept > 0 && compare_contents(&profile->items[kept - 1], stack) == 0) {
            profile->items[kept - 1].weight += stack->weight;
            free(stack->frames);
        } else {
            profile->items[kept++] = *stack;
        }
    }
    profile->count = kept;
    VEC_SORT(profile, compare_weights);
}

static int finish(struct probe_run *run, struct error *err)
{
    struct stack_profile *profile = run->context;
    symbolizer_prepare(&profile->symbolizer, profile->seen.items, profile->seen.count, true);
    bool has_kernel_frames = false;
    VEC_FOREACH (event, &profile->seen)
        has_kernel_frames |= (*event)->kernel_depth > 0;
    if (has_kernel_frames)
        symbolizer_read_kernel(&profile->symbolizer, &profile->kernel_problem);
    VEC_SORT(&profile->seen, compare_ids);
    const struct loaded_program *program = &run->program;
    int result = program_read_map(program, "weights", take_weight, profile, err)
                     ?: program_read_map(program, "sleeps", take_unfinished_sleep, profile, err);
    merge(profile);
    return result;
}

static const struct probe stacks_probe = {
    .elf_bytes = stacks_bpf__elf_bytes,
    .settings_size = sizeof(struct stack_settings),
    .ring_bytes = 16 * MIB,
    .configure = configure,
    .decode = keep_stack,
    .filters_itself = true,
    .pause = prepare_new_stacks,
    .finish = finish,
};

struct probe_run *stack_profile_prepare(struct stack_profile *profile, const struct host *host)
{
    profile->symbolizer.host = host;
    profile->run = (struct probe_run){
        .probe = &stacks_probe, .settings = &profile->settings, .context = profile};
    return &profile->run;
}

void stack_profile_close(struct stack_profile *profile)
{
    VEC_FOREACH (stack, profile)
        free(stack->frames);
    VEC_FOREACH (event, &profile->seen)
        free(*event);
    VEC_FREE(&profile->seen);
    symbolizer_close(&profile->symbolizer);
    VEC_FREE(profile);
}
