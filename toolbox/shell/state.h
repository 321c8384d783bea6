/* What a shell keeps from one command to the next. */
#pragma once

#include "cli/applet.h"
#include "shell/expand.h"

/* What `set` changes. */
struct shell_switches {
    bool ends_on_failure;
    bool refuses_unset;
    bool counts_whole_pipeline;
};

struct shell {
    const struct applet_set *applets;
    const struct host *host;
    struct settings settings;
    bool may_write;   /* busybox's tools may change the container's files */
    bool reads_stdin; /* its commands come from there */

    struct target target;
    char *target_spec; /* NULL with no target */
    bool said_it_is_gone;
    char *directory;
    char *previous_directory;

    struct variables variables;
    struct shell_switches switches;
    int status;
    bool is_interactive;
    bool is_interrupted; /* the rest of the line is dropped */
    bool is_ending;
};

/* Whether there is anything to look at: it runs, or its files are still there. */
int shell_check_target(const struct target *target, struct error *err);
/* Takes over the call's target. */
void shell_open(struct shell *shell, struct invocation *call);
void shell_close(struct shell *shell);

void shell_set_status(struct shell *shell, int status);
void shell_set_directory(struct shell *shell, const char *directory);
int shell_switch_target(struct shell *shell, const char *spec, struct error *err);
/* Brings the target up to date, and says on stderr if it has restarted or is gone. */
void shell_follow_target(struct shell *shell);
/* One line on what the target is. */
void shell_describe_target(const struct shell *shell, struct output *out);
