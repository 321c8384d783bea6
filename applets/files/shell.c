#include "shell/shell.h"

#include "cli/options.h"

enum {
    OPTION_WRITE = LONG_ONLY
};

static const struct option_spec options[] = {
    {'c', "command", "LINE", "run this line and leave"},
    {OPTION_WRITE, "write", NULL, "let rm, touch, vi and the like change the container's files"},
    {0},
};

static int run(struct invocation *call)
{
    return shell_main(call, option_value(call, 'c'), option_given(call, OPTION_WRITE));
}

DEFINE_APPLET(shell) = {
    .name = "shell",
    .group = GROUP_FILES,
    .summary = "a shell on the container, with every applet as a command",
    .description =
        "Needs nothing from the image and puts nothing into the container, so it works when that "
        "is read-only, frozen, out of PIDs or stopped. Applets, globs and busybox's tools, such "
        "as less and awk, see the container's files; "
        "redirections name host files beneath the current folder; !LINE runs a host command in the "
        "container's network. `help` there lists the rest.\n"
        "With no terminal it reads commands from stdin. The status is the last command's. --json, "
        "--color and --timeout apply to each command.",
    .examples = EXAMPLES({"api shell", "with completion and history"},
                         {"api shell -c 'ss -tan > sockets.txt'", "one line, kept on the host"}),
    .options = options,
    /* Each command is checked, and drops what it does not need, in a child of its own. */
    .flags = APPLET_ACCEPTS_STOPPED | APPLET_ACCEPTS_SANDBOX,
    .uses = ALL_CAPABILITIES,
    .run = run,
};
