#include "target/owners.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "target/discover.h"
#include "target/members.h"

struct owner {
    struct target target;
    struct cgroup_paths cgroups; /* the target's, kept after it has ended */
};

static size_t depth_of(const struct owner *owner, enum cgroup_controller controller)
{
    return strlen(owner->cgroups.of[controller] ?: "");
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(((const struct owned_cgroup *)a)->id, ((const struct owned_cgroup *)b)->id);
}

struct indexing {
    const struct cgroup_index *known;
    struct cgroup_index added;
    const struct owner *owner;
    enum cgroup_controller controller;
};

static int index_cgroup(const struct cgroup *cgroup, void *context)
{
    struct indexing *indexing = context;
    struct figure id = cgroup_id(cgroup);
    if (!figure_is_known(id))
        return 0;
    struct owned_cgroup entry = {.id = id.value, .owner = indexing->owner};
    struct owned_cgroup *known = VEC_SEARCH(indexing->known, &entry, compare_ids);
    if (!known)
        VEC_PUSH(&indexing->added, entry);
    else if (depth_of(entry.owner, indexing->controller) >=
             depth_of(known->owner, indexing->controller))
        *known = entry;
    return 0;
}

static void index_hierarchy(struct owner_map *map, enum cgroup_controller controller)
{
    struct cgroup_index *index = &map->cgroup_ids[controller];
    index->is_wanted = true;
    VEC_FOREACH (owner, map) {
        AUTO(cgroup_close) struct cgroup top = {0};
        if (target_open_cgroup(&(*owner)->target, controller, &top, NULL) < 0)
            continue;
        struct indexing indexing = {.known = index, .owner = *owner, .controller = controller};
        cgroup_walk(&top, index_cgroup, &indexing, NULL);
        VEC_FOREACH (entry, &indexing.added)
            VEC_PUSH(index, *entry);
        if (indexing.added.count > 0)
            VEC_SORT(index, compare_ids);
        VEC_FREE(&indexing.added);
    }
}

static bool is_known(const struct owner_map *map, const struct container *container)
{
    VEC_FOREACH (owner, map) {
        const struct container *known = &(*owner)->target.container;
        if (known->host_pid == container->host_pid &&
            known->start_ticks == container->start_ticks &&
            text_equal(known->name, container->name))
            return true;
    }
    return false;
}

static void adopt(struct owner_map *map, struct target *target)
{
    struct owner *owner = xcalloc(1, sizeof(*owner));
    owner->target = *target;
    *target = (struct target){0};
    for (int controller = 0; controller < CGROUP_CONTROLLER_COUNT; controller++)
        string_replace(&owner->cgroups.of[controller], owner->target.cgroups.of[controller]);
    VEC_PUSH(map, owner);
}

int owner_map_refresh(struct owner_map *map, uint64_t min_age_usec, struct error *err)
{
    if (monotonic_usec() - map->refreshed_usec < min_age_usec)
        return 0;
    VEC_FOREACH (owner, map)
        if (target_check_alive(&(*owner)->target, NULL) < 0)
            target_mark_exited(&(*owner)->target);

    AUTO(target_list_close) struct target_list live = {0};
    int result = targets_open_all(map->host, false, &live, err);
    VEC_FOREACH (target, &live)
        if (!is_known(map, &target->container))
            adopt(map, target);
    for (int controller = 0; controller < CGROUP_CONTROLLER_COUNT; controller++)
        if (map->cgroup_ids[controller].is_wanted)
            index_hierarchy(map, controller);
    map->refreshed_usec = monotonic_usec();
    return result;
}

int owner_map_open(const struct host *host, struct owner_map *map, struct error *err)
{
    *map = (struct owner_map){.host = host};
    return owner_map_refresh(map, 0, err);
}

void owner_map_close(struct owner_map *map)
{
    VEC_FOREACH (owner, map) {
        target_close(&(*owner)->target);
        cgroup_paths_free(&(*owner)->cgroups);
        free(*owner);
    }
    for (int controller = 0; controller < CGROUP_CONTROLLER_COUNT; controller++)
        VEC_FREE(&map->cgroup_ids[controller]);
    VEC_FREE(map);
}

const struct target *owner_of_cgroup_id(struct owner_map *map, enum cgroup_controller controller,
                                        uint64_t id)
{
    if (!map->cgroup_ids[controller].is_wanted)
        index_hierarchy(map, controller);
    const struct owned_cgroup key = {.id = id};
    const struct owned_cgroup *entry = VEC_SEARCH(&map->cgroup_ids[controller], &key, compare_ids);
    return entry ? &entry->owner->target : NULL;
}

const struct target *owner_of_cgroup_path(const struct owner_map *map,
                                          enum cgroup_controller controller, const char *path)
{
    /* A restart can reuse the path, so of two at one depth the later wins. */
    const struct owner *best = NULL;
    VEC_FOREACH (owner, map) {
        const char *top = (*owner)->cgroups.of[controller];
        if (path && top && path_is_within(path, top) &&
            (!best || depth_of(*owner, controller) >= depth_of(best, controller)))
            best = *owner;
    }
    return best ? &best->target : NULL;
}

const struct target *owner_of_process(const struct owner_map *map, int pid_fd)
{
    AUTO(cgroup_paths_free) struct cgroup_paths paths = {0};
    if (!map->host || cgroup_paths_read(&map->host->cgroups, pid_fd, &paths) < 0)
        return NULL;
    const struct target *best = NULL;
    VEC_FOREACH (owner, map) {
        const struct target *target = &(*owner)->target;
        if (!container_is_live(&target->container))
            continue;
        int controller = target_member_controller(target);
        bool is_member =
            controller < 0 ? members_include(target, pid_fd) > 0
                           : paths.of[controller] && path_is_within(paths.of[controller],
                                                                    target->cgroups.of[controller]);
        /* A container can only have started after the one that holds it. */
        if (is_member && (!best || target->container.start_ticks > best->container.start_ticks))
            best = target;
    }
    return best;
}

const struct target *owner_of_pid(const struct owner_map *map, pid_t host_pid)
{
    AUTO_CLOSE int pid_fd = map->host ? proc_open(map->host->proc_fd, host_pid) : -1;
    return pid_fd < 0 ? NULL : owner_of_process(map, pid_fd);
}

const struct target *owner_of_namespace(const struct owner_map *map, const char *type, uint64_t id)
{
    uint64_t other;
    if (!map->host || (host_namespace_id(map->host, type, &other) == 0 && other == id))
        return NULL;
    const struct target *best = NULL;
    VEC_FOREACH (owner, map) {
        const struct target *target = &(*owner)->target;
        if (target_namespace_id(target, type, &other) == 0 && other == id &&
            (!best || target->container.start_ticks < best->container.start_ticks))
            best = target;
    }
    return best;
}

const struct target *owner_map_at(const struct owner_map *map, size_t index)
{
    return index < map->count ? &map->items[index]->target : NULL;
}
