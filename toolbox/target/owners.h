/*
 * The reverse map: from what the kernel reports to the container that it belongs to. Of nested
 * containers, the innermost is the owner.
 *
 * A lookup gives NULL for what belongs to no container that the map knows. A target that it gives
 * stays valid until the map is closed. One that has ended stays in the map, in the exited state,
 * so that late events still get a name; a restarted container is a new target.
 */
#pragma once

#include "target/target.h"

struct owner;

struct owned_cgroup {
    uint64_t id;
    const struct owner *owner;
};

struct cgroup_index {
    VEC_OF(struct owned_cgroup); /* by id */
    bool is_wanted;
};

/* A zeroed one is closed. Its members are private. */
struct owner_map {
    VEC_OF(struct owner *);
    const struct host *host;
    uint64_t refreshed_usec;
    struct cgroup_index cgroup_ids[CGROUP_CONTROLLER_COUNT];
};

/*
 * Needs INSPECT_CAPABILITIES, as does a refresh. Both fail as targets_open_all() does, and then
 * the map still answers for the containers that were found.
 */
int owner_map_open(const struct host *host, struct owner_map *map, struct error *err);
void owner_map_close(struct owner_map *map);

/*
 * Takes in the containers and child cgroups that have appeared, at the cost of a `list`. Does
 * nothing if the map is younger than min_age_usec, so it can be called on every miss.
 */
int owner_map_refresh(struct owner_map *map, uint64_t min_age_usec, struct error *err);

/*
 * The id is the inode number of the container's cgroup, or of one beneath it, in that controller's
 * hierarchy: CGROUP_UNIFIED for what bpf_get_current_cgroup_id() and sock_diag report. The first
 * lookup in a hierarchy indexes it, so make one early if cgroups may be gone before their events.
 */
const struct target *owner_of_cgroup_id(struct owner_map *map, enum cgroup_controller controller,
                                        uint64_t id);
/* The path is as /proc/PID/cgroup writes it. */
const struct target *owner_of_cgroup_path(const struct owner_map *map,
                                          enum cgroup_controller controller, const char *path);

/* Of a live process or thread, by its host PID or by its folder in /proc. */
const struct target *owner_of_pid(const struct owner_map *map, pid_t host_pid);
const struct target *owner_of_process(const struct owner_map *map, int pid_fd);

/*
 * `type` is a name in /proc/PID/ns, such as "net". Of several live containers that share the
 * namespace, the owner is the oldest. The host's namespaces have none.
 */
const struct target *owner_of_namespace(const struct owner_map *map, const char *type, uint64_t id);

/* Every target in the map, ended ones too, in the order found; NULL past the last. */
const struct target *owner_map_at(const struct owner_map *map, size_t index);
