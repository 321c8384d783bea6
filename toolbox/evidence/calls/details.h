/* The steps that turn the probe's groups into evidence. */
#pragma once

#include "collect/accounts.h"
#include "evidence/failed_calls.h"
#include "evidence/gathering.h"
#include "trace/probes/failures/failures.h"

struct chosen_group {
    const struct failure_group *group;
    const char *call;
    struct failure_plan plan;
    struct failed_call facts;
    uint64_t first_nsec, last_nsec;
    size_t rank; /* among those with the same call and error */
};

struct chosen_groups {
    VEC_OF(struct chosen_group);
};

/* Unknown for an id that the container's user namespace does not map. */
struct figure id_inside(const struct accounts *accounts, const struct id_map *map, uint32_t id);

/* What the probe itself saw of the call. */
void failure_describe(const struct accounts *accounts, struct chosen_group *chosen);
/* Follows their paths, in a worker. */
void failures_find_places(struct gathering *gathering, const struct accounts *accounts,
                          struct chosen_groups *groups);
/* Reads the sysctls, and finds who has the ports, the locks and the shared limits. */
void failures_find_holders(struct gathering *gathering, struct chosen_groups *groups);
