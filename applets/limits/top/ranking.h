/* The two tables of `top`: containers, and one container's processes. */
#pragma once

#include "applets/common/survey.h"
#include "collect/processes.h"

struct ranking_order {
    const char *name;
    char key;
    /* The JSON keys of the columns that it sorts by; NULL where it does not apply. */
    const char *of_containers, *of_processes;
};

/* The default is first, and the list ends with a zeroed one. */
extern const struct ranking_order ranking_orders[];
extern const struct column container_ranking_columns[];

/* Both write at most `max_rows`, as a table or as an array of the open record. */
void ranking_write_containers(struct output *out, const struct survey *survey,
                              const struct ranking_order *order, size_t max_rows);
void ranking_write_processes(struct output *out, const struct sample *sample,
                             const struct process_list *processes,
                             const struct ranking_order *order, size_t max_rows);
