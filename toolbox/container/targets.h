/* Every container at one moment. To follow them over time, use container/roster.h. */
#pragma once

#include "container/target.h"
#include "runtime/discover.h"

enum listed {
    LISTED_LIVE,
    LISTED_LIVE_OR_FAILING, /* see container_is_failing() */
    LISTED_ALL,
};

/*
 * Opens those containers, in order of name. If some runtime's files
 * could not be read it fails, and the list still holds the containers that were found: the caller
 * must not present those as all there are.
 */
int targets_open_all(const struct host *host, enum listed listed, struct target_list *targets,
                     struct error *err);
/* The same for the runtimes' usual directories and whatever the leads show. */
int targets_open_from(const struct host *host, struct leads *leads, enum listed listed,
                      struct target_list *targets, struct error *err);

/* Leads to the live containers that may share something with this target. */
void leads_find_around(const struct target *target, struct leads *leads);
