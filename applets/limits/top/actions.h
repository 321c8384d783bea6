/* The applets that one key runs on the row that is selected in `top`. */
#pragma once

#include "applets/limits/top/ranking.h"

struct action {
    int key;
    const char *applet;
    const char *help;
    /* Adds the words after the applet's name, or returns why it cannot run on this row. */
    const char *(*add_arguments)(const struct view *view, const struct ranked *row,
                                 struct string_list *words);
};

/* The list ends with a zeroed one. */
extern const struct action actions[];

/* What `top` must keep for them. */
uint64_t actions_capabilities(const struct applet_set *applets);

/* Returns an enum screen_event. If the action cannot run, *refusal says why. */
int action_run(const struct action *action, const struct view *view, const struct ranked *row,
               const char **refusal);
