#include "trace/probes/syscalls/syscalls.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "syscalls.skel.h"
#include "trace/probes/syscalls/blocked.h"
#include "trace/probes/syscalls/signatures.h"
#include "trace/session.h"

struct syscall_settings syscall_settings_default(void)
{
    struct syscall_settings settings = {.filter = {.string_bytes = 32, .own_pid = getpid()}};
    syscall_selection_parse("all", &settings.calls, NULL);
    return settings;
}

static void plan_captures(const struct syscall_signature *signature, bool shows_descriptors,
                          struct syscall_plan *plan)
{
    for (size_t slot = 0; slot < signature->count; slot++) {
        struct argument_plan how = signature->arguments[slot]->plan;
        if (how.capture != TAKE_DESCRIPTOR || shows_descriptors)
            plan->arguments[slot] = how;
        if (how.is_output && (how.capture == TAKE_ADDRESS || how.capture == TAKE_MESSAGE))
            plan->room_slot = slot + (how.capture == TAKE_ADDRESS);
        if (how.capture == TAKE_WORDS)
            plan->moment = AT_ENTRY_IF_SUCCESSFUL;
    }
    if (shows_descriptors && (signature->classes & CALL_CLOSES))
        plan->moment = AT_ENTRY;
    plan->returns_descriptor = shows_descriptors && (signature->classes & RETURNS_FD);
}

static void fill_plans(void *context)
{
    struct probe_run *run = context;
    const struct syscall_settings *settings = run->settings;
    int fd = program_map(&run->program, "plans");
    for (uint32_t index = 0; index < SYSCALL_PLANS; index++) {
        bool is_native = index < SYSCALL_NUMBERS;
        struct syscall_plan plan = {.is_selected = is_native ? settings->calls.has[index]
                                                             : settings->calls.has_others};
        const struct syscall_signature *signature = syscall_signature_of(index, ABI_NATIVE);
        if (signature && !settings->filter.only_counts)
            plan_captures(signature, settings->filter.shows_descriptors, &plan);
        if (plan.is_selected && bpf_map_update_elem(fd, &index, &plan, BPF_ANY) < 0)
            error_record(&run->problem, STATUS_CANNOT_MEASURE, errno, "cannot fill a BPF map");
    }
}

/* The kernel skips a program that is already running on that CPU. That looks like a denial. */
static bool saw_every_entry(const struct probe_run *run)
{
    return !program_missed_runs(&run->program, "on_entry");
}

/* Whether the filter's PIDs matched in the namespace that the container sees. */
static bool is_chosen(const struct probe_run *run, const struct trace_event *event, unsigned levels)
{
    const struct syscall_settings *settings = run->settings;
    struct traced_pids matches;
    for (int level = 0; level < PID_LEVELS_SENT; level++)
        matches.at[level] = levels >> level & 1;
    return settings->filter.pid_count == 0 || trace_event_pid(event, &matches);
}

static void decode(struct probe_run *run, const struct trace_event *base, const void *bytes,
                   size_t size)
{
    const struct syscall_settings *settings = run->settings;
    const struct syscall_record *record = bytes;
    if (!is_chosen(run, base, record->pid_levels))
        return;
    bool has_failed = record->progress == CALL_RETURNED && record->result < 0 &&
                      record->result >= -SYSCALL_ERRNO_MAX;
    struct syscall_event event = {
        .base = *base,
        .tid = trace_event_pid(base, &record->thread),
        .host_tid = record->base.task.host_tid,
        .request = record->request,
        .progress = record->progress,
        .result = record->result,
        .error = has_failed ? -record->result : 0,
        .is_from_seccomp = record->is_from_seccomp && saw_every_entry(run),
        .pieces = record->data,
        .pieces_bytes = size - offsetof(struct syscall_record, data),
        .string_bytes = settings->filter.string_bytes,
    };
    if (record->start_nsec) {
        event.base.time_usec = record->start_nsec / NSEC_PER_USEC;
        event.duration_usec =
            figure_of((record->base.head.time_nsec - record->start_nsec) / NSEC_PER_USEC);
    }
    AUTO_BUFFER struct buffer pieces = {0};
    if (event.progress == CALL_BLOCKED || event.progress == CALL_UNFINISHED)
        blocked_call_read_memory(run->session->names.scope.host, &event, &pieces);
    probe_report(run, &event.base);
}

const struct probe syscall_probe = {
    .elf_bytes = syscalls_bpf__elf_bytes,
    .settings_size = sizeof(struct syscall_filter),
    .ring_bytes = 32 * MIB,
    .before_attach = fill_plans,
    .first_iterator = "list_blocked",
    .last_iterator = "list_unfinished",
    .decode = decode,
};

struct reading {
    const struct probe_run *run;
    struct syscall_totals lanes;
};

static void take_count(void *context, const void *map_key, const void *value)
{
    struct reading *reading = context;
    const struct trace_names *names = &reading->run->session->names;
    const struct syscall_count_key *key = map_key;
    const struct trace_event event = {.owner = trace_names_find(names, key->cgroup)->owner};
    if (trace_names_want(names, event.owner) && is_chosen(reading->run, &event, key->pid_levels))
        VEC_PUSH(&reading->lanes,
                 {event.owner, key->number, key->abi, *(const struct syscall_count *)value});
}

static int compare_owners(const struct syscall_total *a, const struct syscall_total *b)
{
    return strcmp(trace_owner_name(a->owner), trace_owner_name(b->owner))
               ?: COMPARE((uintptr_t)a->owner, (uintptr_t)b->owner);
}

static int compare_calls(const void *first, const void *second)
{
    const struct syscall_total *a = first, *b = second;
    return compare_owners(a, b) ?: COMPARE(a->abi, b->abi) ?: COMPARE(a->number, b->number);
}

static int compare_times(const void *first, const void *second)
{
    const struct syscall_total *a = first, *b = second;
    return compare_owners(a, b) ?: COMPARE(b->count.total_nsec, a->count.total_nsec) ?: compare_calls(a, b);
}

int syscall_totals_read(const struct probe_run *run, struct syscall_totals *totals,
                        struct error *err)
{
    struct reading reading = {.run = run};
    int result = program_read_map(&run->program, "counts", take_count, &reading, err);
    VEC_SORT(&reading.lanes, compare_calls);
    bool is_trusted = saw_every_entry(run);
    VEC_FOREACH (lane, &reading.lanes) {
        if (lane == reading.lanes.items || compare_calls(lane - 1, lane) != 0)
            VEC_PUSH(totals, {.owner = lane->owner, .number = lane->number, .abi = lane->abi});
        struct syscall_count *sum = &totals->items[totals->count - 1].count;
        sum->calls += lane->count.calls;
        sum->errors += lane->count.errors;
        sum->denials += is_trusted ? lane->count.denials : 0;
        sum->total_nsec += lane->count.total_nsec;
    }
    VEC_FREE(&reading.lanes);
    VEC_SORT(totals, compare_times);
    return result;
}

void syscall_totals_free(struct syscall_totals *totals)
{
    VEC_FREE(totals);
}

uint64_t syscall_foreign_calls_skipped(const struct probe_run *run)
{
    uint32_t first = 0;
    uint64_t count = 0;
    bpf_map_lookup_elem(program_map(&run->program, "foreign_calls"), &first, &count);
    return count;
}
