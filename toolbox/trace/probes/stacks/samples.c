#include "trace/probes/stacks/samples.h"

#include <bpf/bpf.h>

#include "stacks.skel.h"

static void configure(const void *settings, struct trace_program *program)
{
    static const char *const left_out[] = {
        [STACKS_ON_CPU] = "on_switch on_return find_sleepers end_sleeps",
        [STACKS_PAGE_FAULTS] = "on_switch on_return find_sleepers end_sleeps",
        [STACKS_OFF_CPU] = "on_sample",
        [STACKS_FOR_DUMP] = "on_return find_sleepers end_sleeps",
    };
    const struct stack_settings *wanted = settings;
    program->sample_hertz = wanted->sample_hertz;
    program->left_out = left_out[wanted->source];
}

struct probe stack_probe(const struct stack_settings *settings)
{
    bool is_off_cpu = settings->source == STACKS_OFF_CPU;
    return (struct probe){
        .elf_bytes = stacks_bpf__elf_bytes,
        .settings_size = sizeof(*settings),
        .ring_bytes = settings->source == STACKS_FOR_DUMP ? 16 * MIB : 64 * MIB,
        .configure = configure,
        .first_iterator = is_off_cpu ? "find_sleepers" : NULL,
        .last_iterator = is_off_cpu ? "end_sleeps" : NULL,
        .filters_itself = true,
    };
}

const uint64_t *record_kernel_frames(const struct stack_record *record, size_t *depth)
{
    *depth = record->kernel_bytes / sizeof(uint64_t);
    return (const uint64_t *)(record + 1);
}

struct snapshot record_snapshot(const struct stack_record *record)
{
    const char *capture = (const char *)(record + 1) + record->kernel_bytes;
    return (struct snapshot){
        .tid = (pid_t)record->inner_tid,
        .registers = record->thread.registers,
        .thread_pointer = record->thread.thread_pointer,
        .is_sample = true,
        .is_address_list = record->head.kind == STACK_ADDRESSES,
        .stack_start = record->stack_start,
        .stack = capture + record->capture_bytes,
        .stack_size = record->stack_bytes,
        .missing_pages = record->missing_pages,
        .capture_kind = record->capture_kind,
        .capture = capture,
        .capture_size = record->capture_bytes,
    };
}

struct job_head record_job(const struct stack_record *record, unsigned flags)
{
    struct job_head job = {.image = record->image, .flags = flags};
    const struct traced_pids *pids = &record->head.base.task.pids;
    for (int level = 0; level < PID_LEVELS_SENT && pids->at[level]; level++)
        job.inner_pid = (pid_t)pids->at[level];
    return job;
}

void stack_probe_plan(const struct probe_run *run, const struct image_id *image,
                      const struct capture_plan *plan)
{
    if (plan->kind != CAPTURE_NONE)
        bpf_map_update_elem(program_map(&run->program, "plans"), image, plan, BPF_ANY);
}
