#include "shell/shell.h"

#include "base/signals.h"
#include "cli/dispatch.h"
#include "shell/execute.h"
#include "shell/prompt.h"
#include "shell/script_text.h"

/* Returns SYNTAX_UNFINISHED, having said nothing, if more lines could mend the text. */
static int run_text(struct shell *shell, const struct buffer *text, bool more_may_come)
{
    AUTO(script_free) struct script script = {0};
    struct error err = {0};
    AUTO_BUFFER struct buffer clean = {0};
    script_clean(&(struct script_cleaner){.endings = ENDINGS_CRLF}, text->data, text->length,
                 &clean);
    /* Text that is too long was read only in part, and must not come under the limit now. */
    if (text->length <= SHELL_TEXT_MAX)
        text = &clean;
    int result =
        strlen(buffer_text(text)) == text->length
            ? shell_parse(buffer_text(text), &script, &err)
            : error_set(&err, STATUS_USAGE,
                        "the command holds a NUL byte; if the script is UTF-16, save it as UTF-8");
    if (result == SYNTAX_UNFINISHED && more_may_come)
        return result;
    if (result == 0) {
        shell_run_script(shell, &script);
    } else {
        shell_set_status(shell, report_failure(&err));
        /* The lines after a misread one may be the body of a loop or a condition. */
        shell->is_ending = !shell->is_interactive;
    }
    return 0;
}

/* A byte at a time, since what follows the line may be its command's input. */
static enum read_outcome read_piped_line(struct buffer *text)
{
    size_t before = text->length;
    for (char byte = 0;
         byte != '\n' && text->length <= SHELL_TEXT_MAX && read(STDIN_FILENO, &byte, 1) == 1;)
        buffer_add_char(text, byte);
    return text->length > before ? READ_LINE : READ_END;
}

static void run_lines(struct shell *shell, struct prompt *prompt)
{
    AUTO_BUFFER struct buffer text = {0};
    while (!shell->is_ending) {
        enum read_outcome outcome = prompt ? prompt_read(prompt, &text) : read_piped_line(&text);
        if (outcome == READ_END && text.length == 0)
            break;
        if (outcome == READ_CANCELLED)
            shell_set_status(shell, status_of_signal(SIGINT));
        if (outcome == READ_CANCELLED || run_text(shell, &text, outcome == READ_LINE) == 0)
            buffer_set_length(&text, 0);
    }
}

int shell_main(struct invocation *call, const char *text, bool may_write)
{
    int result = shell_check_target(call->target, call->err);
    if (result < 0)
        return result;
    if (may_write && call->target->kind == TARGET_SELF)
        return error_set(call->err, STATUS_USAGE,
                         "--write needs a container, as in `cgdbg api shell --write`");
    AUTO(shell_close) struct shell shell = {0};
    shell_open(&shell, call);
    shell.may_write = may_write;
    shell.reads_stdin = !text;
    if (text) {
        AUTO_BUFFER struct buffer whole = {0};
        buffer_add_text(&whole, text);
        run_text(&shell, &whole, false);
    } else if (isatty(STDIN_FILENO)) {
        struct prompt prompt;
        prompt_open(&prompt, &shell);
        run_lines(&shell, &prompt);
        prompt_close(&prompt);
    } else {
        run_lines(&shell, NULL);
    }
    return shell.status;
}
