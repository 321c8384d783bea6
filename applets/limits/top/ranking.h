/* The three tables of `top`: containers, one container's processes, and threads. */
#pragma once

#include "applets/limits/top/view.h"

struct ranking_order {
    const char *names; /* separated by spaces; the first is the one that is shown */
    char key;
    /* The JSON key of the column that it sorts by at each level; NULL where it does not apply. */
    const char *columns[LEVEL_COUNT];
};

/* The default is first, and the list ends with a zeroed one. */
extern const struct ranking_order ranking_orders[];
extern const struct column container_ranking_columns[];

struct short_text ranking_order_name(const struct ranking_order *order);

enum {
    RANKING_COLUMNS_MAX = 12
};

struct ranked {
    struct value cells[RANKING_COLUMNS_MAX];
    struct value rank;
    const char *identity; /* the same in the next sample */
    const char *label;    /* what a filter searches */
    const struct subject *subject;
    const struct process *process; /* at LEVEL_PROCESSES */
    pid_t pid;                     /* below LEVEL_CONTAINERS */
};

/* It points into the view, and lasts until that changes. */
struct ranking {
    VEC_OF(struct ranked);
    enum level level;
    const struct ranking_order *order;
    struct string_list texts;
};

#define AUTO_RANKING AUTO(ranking_free)

/* Keeps the rows whose label holds `filter` in either letter case. */
void ranking_build(struct ranking *ranking, const struct view *view, enum level level,
                   const struct ranking_order *order, const char *filter);
void ranking_free(struct ranking *ranking);

struct ranking_page {
    size_t first, rows;
    const struct ranked *selected;
};

#define WHOLE_RANKING ((struct ranking_page){.rows = SIZE_MAX})

/* As a table, or as an array of the open record. */
void ranking_write(struct output *out, const struct ranking *ranking, struct ranking_page page);
