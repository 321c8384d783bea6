/* Each process that ends, with the stack of one that crashes. */
#define SIGNALS_KEPT 32768

#include "trace/probes/exit/crash.bpf.h"
#include "trace/probes/exit/signals.bpf.h"

static __always_inline bool has_default_action(struct task_struct *task, __u32 number)
{
    struct sighand_struct *handlers = BPF_CORE_READ(task, sighand);
    struct k_sigaction *action = (void *)handlers + bpf_core_field_offset(handlers->action) +
                                 (number - 1) * bpf_core_type_size(struct k_sigaction);
    return !BPF_CORE_READ(action, sa.sa_handler);
}

SEC("raw_tp/signal_generate")
int BPF_PROG(on_signal, __u32 number, __u64 information, struct task_struct *task, int is_to_group,
             int result)
{
    if (is_harmless(number, result))
        return 0;
    struct placement owner = place_task(task);
    struct exit_record *event = owner.is_wanted ? scratch_of(&for_signal) : NULL;
    if (!event)
        return 0;
    note_signal(task, number, information, result, event);
    if (result == RESULT_IGNORED && number == SIGTERM && is_first_process(task) &&
        BPF_CORE_READ(task, signal, live.counter) > 0 &&
        !(BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT)) {
        event->kind = has_default_action(task, number) ? EXIT_TERM_UNHANDLED : EXIT_TERM_IGNORED;
        event->request = (struct signal_record){0};
        send_about(task, event, owner.key);
    }
    if (result == RESULT_DELIVERED && address_of(task) == address_of(current_task()) &&
        is_one_of(FAULTS | 1 << SIGABRT | 1U << SIGSYS, number) && has_default_action(task, number))
        send_crash(owner.key);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(void *context)
{
    struct task_struct *task = current_task();
    if (!ends_process(task))
        return 0;
    struct placement owner = place_task(task);
    if (owner.is_wanted)
        send_exit(task, owner.key);
    return 0;
}
