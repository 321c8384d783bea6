/* Who else is in a namespace. */
#pragma once

#include "container/target.h"

/* The names in /proc/PID/ns, ending with NULL. */
extern const char *const namespace_types[];

/* Adds "host", or the names of the other containers in it, parted by commas; else nothing. */
void namespace_describe_sharers(const struct target *target, const struct target_list *all,
                                const char *type, uint64_t id, struct buffer *out);
/* The same for the host alone, which needs no list of containers. */
bool namespace_is_hosts(const struct host *host, const char *type, uint64_t id);

struct namespace
{
    const char *type;
    uint64_t id;
};

/*
 * False only if no process outside the target is in any of these, its own namespaces. Then nobody
 * need list the containers to find out whose those processes are.
 */
bool namespaces_may_be_shared(const struct target *target, const struct namespace *namespaces,
                              size_t count);
