/* Finding containers in the runtimes' files. No daemon is asked and no lock is taken. */
#pragma once

#include "kernel/host.h"
#include "runtime/container.h"

/*
 * Every container on record, stopped ones too, unconfirmed. What failed is in list->problem. Unless
 * `wanted` is NULL, containers whose id and files do not hold that text may be left out.
 */
void containers_discover(const struct host *host, const char *wanted, struct container_list *list);

/* When the directory with its name last changed, since the epoch; 0 if that cannot be told. */
uint64_t container_record_changed_usec(const struct host *host, const struct container *container);
