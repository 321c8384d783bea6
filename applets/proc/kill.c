#include <ctype.h>
#include <signal.h>

#include "applets/common/processes.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "cli/options.h"
#include "collect/proc/tree.h"
#include "collect/proc/watch.h"

/* -9 and -TERM, but not -s, -l or a long option. */
static bool is_signal_word(const char *word)
{
    return !text_equal(word, "-s") && !text_equal(word, "-l") && isalnum((unsigned char)word[1]);
}

static int list_signals(struct output *out)
{
    for (int number = 1; number < NSIG; number++)
        if (sigabbrev_np(number))
            output_text(out, "%s%s", number > 1 ? " " : "", sigabbrev_np(number));
    output_newline(out);
    return STATUS_OK;
}

static int signal_one(const struct invocation *call, pid_t pid, int number, struct error *err)
{
    struct process process = {0};
    int result = target_find_process(call->target, pid, &process, err);
    if (result < 0)
        return result;
    result = process_send_signal(call->host, &process, number);
    if (result < 0)
        return error_system_as(err, errno_is_gone(result) ? STATUS_FAILED : STATUS_CANNOT_MEASURE,
                               result, "cannot signal PID %d", pid);
    return 0;
}

static int run(struct invocation *call)
{
    if (option_given(call, 'l'))
        return list_signals(call->out);
    const char *name = option_value(call, 's');
    size_t first = 0;
    if (!name && call->operands.count > 0 && operand_at(call, 0)[0] == '-')
        name = operand_at(call, first++) + 1;
    int number = SIGTERM;
    int result = name ? argument_signal(call, name, &number) : 0;
    AUTO(pid_list_free) struct pid_list pids = {0};
    for (size_t i = first; result == 0 && i < call->operands.count; i++)
        if (parse_pid(operand_at(call, i), VEC_ADD(&pids)) < 0)
            result = usage_error(call, "'%s' is no PID; process groups and -1 are not taken",
                                 operand_at(call, i));
    if (result == 0 && pids.count == 0)
        result = usage_error(call, "it needs a PID");
    if (result < 0)
        return result;

    int status = STATUS_OK;
    VEC_FOREACH (pid, &pids) {
        struct error err = {0};
        if (signal_one(call, *pid, number, &err) == 0)
            continue;
        capabilities_explain_refusal(CAPABILITY(CAP_KILL), &err);
        output_warn("%s", err.message);
        status = MAX(status, (int)err.status);
    }
    if (status == STATUS_OK && number && call->target->container.state == CONTAINER_PAUSED)
        output_warn("%s is frozen, so the signal may wait until it is thawed",
                    call->target->container.name);
    return status;
}

DEFINE_APPLET(kill) = {
    .name = "kill",
    .group = GROUP_PROC,
    .summary = "signal its processes, by its own PIDs",
    .operands = "[-SIGNAL] PID...",
    .description = "Reaches only the target's members, even if it shares the host's PID namespace. "
                   "The kernel gives a container's PID 1 only KILL, STOP and the signals that it "
                   "handles.",
    .examples = EXAMPLES({"api kill -QUIT 1", "ask a JVM or a Go program for its stacks"}),
    .options =
        (const struct option_spec[]){
            {'s', "signal", "SIGNAL", "send this instead of TERM"},
            {'l', "list", NULL, "list the signals' names"},
            {0},
        },
    .max_operands = ANY_NUMBER,
    .operand_kind = OPERANDS_PIDS,
    .is_operand = is_signal_word,
    .flags = APPLET_SENDS_SIGNALS | APPLET_TEXT_ONLY,
    .uses = INSPECT_CAPABILITIES | CAPABILITY(CAP_KILL),
    .run = run,
};
