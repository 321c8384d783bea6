/* Finding containers from the runtimes' files and /proc. No daemon is asked and no lock is taken.
 */
#pragma once

#include "target/target.h"

/*
 * Every container on record, stopped ones too, unconfirmed. What failed is in list->problem. Unless
 * `wanted` is NULL, containers whose id and files do not hold that text may be left out.
 */
void containers_discover(const struct host *host, const char *wanted, struct container_list *list);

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
