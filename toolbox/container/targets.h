/* Every container at one moment. To follow them over time, use container/roster.h. */
#pragma once

#include "container/target.h"
#include "runtime/discover.h"

/*
 * Opens every live container, or also the stopped ones, in order of name. If some runtime's files
 * could not be read it fails, and the list still holds the containers that were found: the caller
 * must not present those as all there are.
 */
int targets_open_all(const struct host *host, bool with_stopped, struct target_list *targets,
                     struct error *err);

/*
 * A number that changes when a container starts or ends, for one look at each process. It
 * goes by mount namespaces, so other things change it too, and it runs ahead of an engine's files.
 */
uint64_t containers_fingerprint(const struct host *host);
