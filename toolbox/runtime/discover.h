/* Finding containers in the runtimes' files. No daemon is asked and no lock is taken. */
#pragma once

#include "runtime/container.h"
#include "runtime/leads.h"

/*
 * Every container on record, stopped ones too, unconfirmed. What failed is in list->problem. Unless
 * `wanted` is NULL, containers whose id and files do not hold that text may be left out.
 */
void containers_discover(const struct host *host, const char *wanted, struct container_list *list);
/* The same for the runtimes' usual directories and those that the leads show. It may add leads. */
void containers_discover_from(const struct host *host, struct leads *leads, const char *wanted,
                              struct container_list *list);

/* The runtime that a target such as "docker:api" names, or NULL. */
const char *runtime_in_prefix(const char *spec);

/* When the directory with its name last changed, since the epoch; 0 if that cannot be told. */
uint64_t container_record_changed_usec(const struct host *host, const struct container *container);
