#include "trace/probes/stacks/totals.h"

#include "base/alloc.h"
#include "base/text.h"
#include "trace/session.h"

/* It has no padding, since its bytes are compared. */
struct total_key {
    uint64_t cgroup;
    struct traced_pids pids;
    char comm[TASK_COMM_SIZE];
    uint64_t host_tid;
    uint64_t kernel_stack; /* its number */
    const struct stack *user;
};

static const struct total_key *key_at(const struct stack_profile *profile, size_t number)
{
    return (const void *)profile->total_keys.items[number].bytes;
}

/* A place is unknown if the record that had its stack was lost, which has been counted. */
static void add_to_place(struct stack_profile *profile, uint64_t place, uint64_t weight)
{
    int64_t number = weight ? intern_find(&profile->place_ids, &place, sizeof(place)) : -1;
    if (number >= 0)
        profile->weights.items[profile->last_keys.items[number]] += weight;
}

void totals_add(struct stack_profile *profile, const struct stack_record *record,
                const struct stack *user)
{
    const struct stack_head *head = &record->head;
    add_to_place(profile, head->place,
                 head->earlier_weight + (head->kind == STACK_WEIGHT ? head->weight : 0));
    if (head->kind == STACK_WEIGHT)
        return;
    if (MAX(profile->total_keys.count, profile->place_ids.count) >= PROFILE_ENTRIES_MAX) {
        profile->dropped++;
        return;
    }
    size_t depth;
    const uint64_t *kernel = record_kernel_frames(record, &depth);
    struct total_key key = {
        .cgroup = head->base.head.cgroup,
        .pids = head->base.task.pids,
        .host_tid = profile->keeps_threads_apart ? head->base.task.host_tid : 0,
        .kernel_stack = intern(&profile->kernel_stacks, kernel, depth * sizeof(*kernel)),
        .user = user,
    };
    memcpy(key.comm, head->base.task.comm, strnlen(head->base.task.comm, sizeof(key.comm)));
    int64_t known = intern_find(&profile->place_ids, &head->place, sizeof(head->place));
    if (known >= 0 && (head->kind == STACK_AFTER_SLEEP || head->kind == STACK_AT_REST))
        key.kernel_stack = key_at(profile, profile->last_keys.items[known])->kernel_stack;
    uint32_t number = intern(&profile->total_keys, &key, sizeof(key));
    if (number == profile->weights.count)
        VEC_ADD(&profile->weights);
    profile->weights.items[number] += head->weight;
    if (known >= 0) {
        profile->last_keys.items[known] = number;
    } else if (head->place) {
        intern(&profile->place_ids, &head->place, sizeof(head->place));
        VEC_PUSH(&profile->last_keys, number);
    }
}

static bool is_tracing_frame(const char *name)
{
    return text_after(name, "bpf_trace_run") || text_after(name, "__bpf_trace_sched_switch") ||
           text_after(name, "__traceiter_sched_switch");
}

static void name_kernel_frames(const struct stack_profile *profile, const struct interned *frames,
                               struct named_stack *stack)
{
    const uint64_t *addresses = (const void *)frames->bytes;
    size_t depth = frames->length / sizeof(*addresses);
    stack->kernel = xcalloc(depth + 1, sizeof(*stack->kernel));
    for (size_t i = 0; i < depth; i++) {
        /* A return address can be the first byte of the next function. */
        const char *name =
            symbols_find(&profile->kernel_symbols, addresses[i] - (i > 0)) ?: UNKNOWN_FRAME;
        stack->kernel[stack->kernel_depth++] = name;
        /* A stack that was taken at a tracepoint has the tracer's own frames on top. */
        if (profile->settings.source == STACKS_OFF_CPU && is_tracing_frame(name))
            stack->kernel_depth = 0;
    }
}

static void take_place(void *context, const void *place, const void *value)
{
    add_to_place(context, *(const uint64_t *)place, ((const struct place *)value)->weight);
}

int totals_finish(struct stack_profile *profile, struct error *err)
{
    int result = program_read_map(&profile->run.program, "places", take_place, profile, err);
    if (profile->kernel_stacks.total_bytes > 0)
        symbols_read_kernel(profile->resting.host->proc_fd, &profile->kernel_symbols,
                            &profile->kernel_problem);
    const struct trace_names *names = &profile->run.session->names;
    for (size_t i = 0; i < profile->weights.count; i++) {
        const struct total_key *key = key_at(profile, i);
        const struct trace_owner *owner = trace_names_find(names, key->cgroup)->owner;
        if (profile->weights.items[i] == 0 || !trace_names_want(names, owner))
            continue;
        struct named_stack *stack = VEC_ADD(profile);
        *stack = (struct named_stack){
            .owner = owner,
            .pid = trace_owner_pid(owner, &key->pids),
            .host_pid = (pid_t)key->pids.at[0],
            .host_tid = (pid_t)key->host_tid,
            .weight = profile->weights.items[i],
            .user = key->user,
        };
        memcpy(stack->comm, key->comm, TASK_COMM_SIZE);
        name_kernel_frames(profile, &profile->kernel_stacks.items[key->kernel_stack], stack);
    }
    return result;
}
