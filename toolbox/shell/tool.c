#include "shell/tool.h"

#include "base/signals.h"
#include "base/text.h"
#include "cli/dispatch.h"
#include "shell/view/busybox.h"
#include "shell/view/tools.h"
#include "shell/view/view.h"

bool is_tool(const char *name)
{
    return tool_kind_of(name) < TOOL_FOR_SCRIPTS;
}

void tool_list_names(struct string_list *names)
{
    for (enum tool_kind kind = 0; kind < TOOL_FOR_SCRIPTS; kind++)
        tools_list(kind, names);
    string_list_sort(names);
}

int tool_check(const struct shell *shell, const char *name, struct error *err)
{
    const struct container *container = &shell->target.container;
    if (busybox_check(err) < 0) {
        err->status = (enum status)STATUS_NOT_FOUND;
        return error_context(err, -ENOENT, "%s comes from busybox", name);
    }
    if (tool_kind_of(name) == TOOL_WRITES && !shell->may_write)
        return error_set(err, STATUS_FAILED,
                         "%s would change the files of %s, which are read-only in this shell; "
                         "start it as `shell --write`",
                         name, container->name);
    if (container->sandbox)
        return error_set(err, STATUS_CANNOT_MEASURE,
                         "%s runs under %s, so %s would not see the workload's files",
                         container->name, container->sandbox, name);
    return 0;
}

static void explain_kernel_files(char *const *words)
{
    for (char *const *word = words + 1; *word; word++) {
        if (text_after(*word, "/proc/") || text_after(*word, "/sys/")) {
            output_warn("busybox cannot open /proc or /sys; use `cat FILE | %s`", words[0]);
            return;
        }
    }
}

int tool_run(const struct shell *shell, char *const *words, enum tool_input input)
{
    struct error err = {0};
    bool draws = tool_kind_of(words[0]) == TOOL_DRAWS && isatty(STDOUT_FILENO);
    bool sees_files = input != TOOL_INPUT_ONLY;
    /* The relay reads ahead, and would take the commands that are typed or piped in next. */
    if (input == TOOL_INPUT_INHERITED && (isatty(STDIN_FILENO) ? !draws : shell->reads_stdin))
        view_give_no_input();
    int result = view_run(
        &(struct view_request){
            .host = shell->host,
            .target = sees_files ? &shell->target : NULL,
            .target_spec = shell->target_spec,
            .applets = shell->applets,
            .directory = sees_files ? shell->directory : NULL,
            /* Once it has stopped, the tools that only read still work. */
            .is_writable = sees_files && shell->may_write &&
                           (container_is_live(&shell->target.container) ||
                            tool_kind_of(words[0]) == TOOL_WRITES),
            .words = (const char *const *)words,
            .keys = draws ? RELAY_KEYS_ALWAYS : RELAY_KEYS_NEVER,
        },
        &err);
    if (result > 0 && result < STATUS_NOT_RUNNABLE)
        explain_kernel_files(words);
    return result < 0 ? report_failure(&err) : result;
}
