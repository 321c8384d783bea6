#include "cli/program.h"

#include "base/text.h"
#include "cli/dispatch.h"
#include "cli/help.h"
#include "cli/options.h"
#include "target/resolve.h"

static const struct option_spec program_options[] = {
    {'t', "target", "TARGET", "name the target, even one that is spelled like an applet"},
    {'V', "version", NULL, "show the version"},
    {'h', NULL, NULL, NULL},
    {0},
};

/* What comes before the target and the applet is parsed as if it were an applet's. */
static const struct applet program = {
    .options = program_options,
    .max_operands = ANY_NUMBER,
    .flags = APPLET_RUNS_PROGRAM,
};

static bool is_applet(const struct command *command, const char *word)
{
    return word && applet_find(command->applets, word);
}

/* In `cgdbg top ps`, a container called top wins, so that a new applet breaks no script. */
static bool first_word_is_target(const struct command *command)
{
    if (!is_applet(command, command->words[0]))
        return true;
    if (!is_applet(command, command->words[1]))
        return false;
    AUTO(host_close) struct host host = CLOSED_HOST;
    return host_open(&host, command->settings.timeout_usec, NULL) == 0 &&
           container_name_exists(&host, command->words[0]);
}

static int fail_usage(struct error *err)
{
    error_append(err, " (see `cgdbg --help`)");
    return report_failure(err);
}

static int print_about(const struct invocation *call, const struct applet_set *applets)
{
    AUTO(output_free) struct output out = {0};
    output_init(&out, stdout, false, call->settings.color);
    if (option_given(call, 'V'))
        output_line(&out, "cgdbg %s", CGDBG_VERSION);
    else
        help_for_program(&out, applets, program_options);
    return output_flush(&out, call->err) < 0 ? report_failure(call->err) : STATUS_OK;
}

/* Parses the options at the head of command->words, and moves past them. */
static int take_options(struct invocation *call, struct command *command)
{
    VEC_FREE(&call->operands);
    int result = options_parse(call, command->words);
    command->words = (char *const *)call->operands.items;
    command->settings = call->settings;
    command->settings.help |= option_given(call, 'h');
    command->target_spec = option_value(call, 't') ?: command->target_spec;
    return result;
}

static int run_from_words(struct command *command)
{
    struct error err = {0};
    AUTO(options_free)
    struct invocation before = {.applet = &program, .settings = command->settings, .err = &err};
    if (take_options(&before, command) < 0)
        return fail_usage(&err);

    /* Options may also stand between the target and the applet. */
    AUTO(options_free)
    struct invocation between = {.applet = &program, .settings = command->settings, .err = &err};
    if (!command->target_spec && command->words[0] && first_word_is_target(command)) {
        command->target_spec = *command->words++;
        if (take_options(&between, command) < 0)
            return fail_usage(&err);
        if (option_given(&between, 't')) {
            error_record(&err, STATUS_USAGE, 0, "two targets are named");
            return fail_usage(&err);
        }
    }

    if (option_given(&before, 'V') || option_given(&between, 'V'))
        return print_about(option_given(&before, 'V') ? &before : &between, command->applets);
    if (command->words[0])
        return command_run(command);
    if (command->settings.help)
        return print_about(&before, command->applets);
    if (!command->target_spec) {
        error_record(&err, STATUS_USAGE, 0, "name a container or an applet, as in `cgdbg list`");
        return fail_usage(&err);
    }
    char info[] = "info";
    struct command implied = *command;
    implied.words = (char *const[]){info, NULL};
    return command_run(&implied);
}

int program_main(const struct applet_set *applets, char **argv)
{
    if (!argv[0])
        return STATUS_USAGE;
    struct command command = {.applets = applets, .settings = default_settings()};
    char *link_name = basename(argv[0]);
    if (text_after(link_name, "cgdbg-"))
        link_name += strlen("cgdbg-");
    if (!is_applet(&command, link_name)) {
        command.words = argv + 1;
        return run_from_words(&command);
    }

    const char *target = getenv("CGDBG_TARGET");
    argv[0] = link_name;
    command.words = argv;
    command.target_spec = target && *target ? target : NULL;
    return command_run(&command);
}
