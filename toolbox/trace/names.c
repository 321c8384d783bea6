#include "trace/names.h"

#include <bpf/bpf.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "container/resolve.h"
#include "container/targets.h"
#include "runtime/top_cgroup.h"

/* A runtime makes the cgroup first and writes its state later, after hooks that can be slow. */
#define FRESH_USEC (60 * USEC_PER_SEC)
/* For a container that was half made when the trace began. */
#define SECOND_SEARCH_USEC USEC_PER_SEC
#define SEARCH_GAP_MIN_USEC (2 * USEC_PER_MSEC)
#define SEARCH_GAP_WITH_EVENTS_USEC (100 * USEC_PER_MSEC)

static const enum cgroup_source v1_sources[CGROUP_CONTROLLER_COUNT] = {
    [CGROUP_PIDS] = SOURCE_PIDS,
    [CGROUP_FREEZER] = SOURCE_FREEZER,
    [CGROUP_CPU] = SOURCE_CPU,
    [CGROUP_CPUACCT] = SOURCE_CPUACCT,
    [CGROUP_MEMORY] = SOURCE_MEMORY,
    [CGROUP_IO] = SOURCE_IO,
    [CGROUP_CPUSET] = SOURCE_CPUSET,
    [CGROUP_DEVICES] = SOURCE_DEVICES,
    [CGROUP_PERF_EVENT] = SOURCE_PERF_EVENT,
    [CGROUP_SYSTEMD] = SOURCE_SYSTEMD,
};

static const struct cgroup_mount *mount_of(const struct trace_names *names, enum cgroup_role role)
{
    return &names->scope.host->cgroups.mounts[names->controllers[role]];
}

static struct trace_owner *owner_for(struct trace_names *names, const struct container *container)
{
    VEC_FOREACH (owner, &names->owners)
        if (text_equal((*owner)->name, container->name) &&
            text_equal((*owner)->runtime, container->runtime))
            return *owner;
    struct trace_owner *owner = xcalloc(1, sizeof(*owner));
    owner->name = xstrdup(container->name);
    owner->runtime = container->runtime;
    owner->is_pause = container->is_pause;
    VEC_PUSH(&names->owners, owner);
    return owner;
}

/* Until its runtime has recorded it, a container that is starting looks like one of no runtime. */
static bool is_provisional(const struct trace_owner *owner)
{
    return !owner || (text_equal(owner->runtime, "unknown") && !owner->is_target);
}

bool traced_cgroup_is_undecided(const struct traced_cgroup *cgroup)
{
    return !cgroup->is_settled && is_provisional(cgroup->owner);
}

/* A path has one container at a time. A unit or cgroup target may be a container's too. */
static void claim_top(struct trace_names *names, struct trace_owner *owner, enum cgroup_role role,
                      const char *path)
{
    if (!path || string_list_contains(&owner->tops[role], path))
        return;
    VEC_FOREACH (other, &names->owners) {
        if ((*other)->is_target && names->scope.target->kind != TARGET_CONTAINER)
            continue;
        struct string_list *tops = &(*other)->tops[role];
        for (size_t i = tops->count; i-- > 0;) {
            if (!text_equal(tops->items[i], path))
                continue;
            if (is_provisional(owner) && !is_provisional(*other))
                return;
            free(tops->items[i]);
            tops->items[i] = tops->items[--tops->count];
        }
    }
    string_list_add(&owner->tops[role], path);
}

int trace_check_io(const struct target *target, struct error *err)
{
    AUTO(cgroup_close) struct cgroup cgroup = {0};
    int result = target_open_cgroup(target, CGROUP_IO, &cgroup, err);
    if (result == 0 && cgroup.mount->version == 2 && faccessat(cgroup.fd, "io.stat", F_OK, 0) < 0)
        return error_set(err, STATUS_CANNOT_MEASURE,
                         "the io controller is off for %s, so its I/O is charged to an ancestor; "
                         "add +io to its parent's cgroup.subtree_control",
                         target->container.name);
    return result;
}

static void adopt(struct trace_names *names, struct trace_owner *owner, const struct target *target)
{
    if (!container_is_live(&target->container))
        return;
    if (names->settings.roles & ROLE(ROLE_IO) && !figure_is_known(owner->pid_level))
        owner->lacks_io = trace_check_io(target, NULL) < 0 && target_check_alive(target, NULL) == 0;
    owner->lacks_cgroup = !target->cgroups.of[names->controllers[ROLE_TASKS]];
    owner->pid_level = figure_of(target->pid_level);
    if (target->kind == TARGET_PROCESS)
        return;
    for (int role = 0; role < ROLE_COUNT; role++)
        claim_top(names, owner, role, target->cgroups.of[names->controllers[role]]);
}

static enum cgroup_controller first_mounted(const struct cgroup_layout *layout)
{
    for (int controller = 0; controller < CGROUP_CONTROLLER_COUNT; controller++)
        if (layout->mounts[controller].version)
            return controller;
    return CGROUP_UNIFIED;
}

void trace_names_open(struct trace_names *names, const struct trace_scope *scope, unsigned roles)
{
    *names = (struct trace_names){
        .scope = *scope,
        .controllers = {first_mounted(&scope->host->cgroups), CGROUP_CPU, CGROUP_IO, CGROUP_MEMORY},
        .opened_usec = monotonic_usec(),
    };
    const struct target *target = scope->target;
    if (target && container_is_live(&target->container)) {
        int members = target->kind == TARGET_PROCESS ? -ENOENT : target_member_controller(target);
        if (members >= 0)
            names->controllers[ROLE_TASKS] = members;
        else
            names->settings.tree_root = target->container.host_pid;
    }
    for (int role = 0; role < ROLE_COUNT; role++) {
        const struct cgroup_mount *mount = mount_of(names, role);
        struct stat status;
        if (!(roles & ROLE(role)) || !mount->version || fstat(mount->fd, &status) < 0)
            continue;
        names->mount_ids[role] = status.st_ino;
        names->settings.roles |= ROLE(role);
        if (mount->version == 1)
            names->settings.sources[role] = v1_sources[names->controllers[role]];
    }
    uint64_t namespace;
    if (host_namespace_id(scope->host, "pid", &namespace) == 0 && namespace != FIRST_PID_NAMESPACE)
        names->settings.pid_namespace = namespace;
    if (!target)
        return;
    struct trace_owner *owner = owner_for(names, &target->container);
    adopt(names, owner, target);
    owner->is_target = true;
    VEC_PUSH(&names->cgroups, {.key = KEY_PROCESS_TREE, .owner = owner, .is_settled = true});
}

void trace_names_close(struct trace_names *names)
{
    VEC_FOREACH (owner, &names->owners) {
        for (int role = 0; role < ROLE_COUNT; role++)
            string_list_free(&(*owner)->tops[role]);
        free((*owner)->name);
        free(*owner);
    }
    VEC_FOREACH (cgroup, &names->cgroups)
        free(cgroup->path);
    VEC_FREE(&names->owners);
    VEC_FREE(&names->cgroups);
}

bool trace_names_want(const struct trace_names *names, const struct trace_owner *owner)
{
    if (names->scope.target)
        return owner && owner->is_target;
    return owner || names->scope.with_host;
}

/* The target, with whatever is nested in it; otherwise the innermost. Returns that one's top. */
static const char *find_owner(const struct trace_names *names, struct traced_cgroup *cgroup)
{
    const char *best = NULL;
    VEC_FOREACH (owner, &names->owners) {
        VEC_FOREACH (top, &(*owner)->tops[KEY_ROLE(cgroup->key)]) {
            if (!path_is_within(cgroup->path, *top) || (best && strlen(*top) <= strlen(best)))
                continue;
            best = *top;
            cgroup->owner = *owner;
            if ((*owner)->is_target)
                return best;
        }
    }
    return best;
}

static void judge(struct trace_names *names, struct traced_cgroup *cgroup)
{
    const char *top = cgroup->path ? find_owner(names, cgroup) : NULL;
    bool is_fresh = cgroup->fresh_usec && monotonic_usec() < cgroup->fresh_usec + FRESH_USEC;
    /* A cgroup beneath a container's may be that of a nested one. */
    cgroup->is_settled = !is_fresh || !cgroup->path || text_equal(cgroup->path, "/") ||
                         (top && !is_provisional(cgroup->owner) &&
                          (cgroup->owner->is_target || text_equal(top, cgroup->path)));
    /* The quota of a cgroup that is nobody's, such as a pod's, holds the containers beneath it. */
    bool may_hold_others = KEY_ROLE(cgroup->key) == ROLE_CPU;
    __u32 is_muted =
        cgroup->is_settled && !may_hold_others && !trace_names_want(names, cgroup->owner);
    bpf_map_update_elem(names->muted_fd, &cgroup->key, &is_muted, BPF_EXIST);
}

/* One that has not started yet, or has exited already, has only its record to go by. */
static void claim_by_record(struct trace_names *names, const struct traced_cgroup *cgroup,
                            const struct container *container)
{
    enum cgroup_role role = KEY_ROLE(cgroup->key);
    AUTO(cgroup_paths_free) struct cgroup_paths paths = {0};
    char **path = &paths.of[names->controllers[role]];
    *path = xstrdup(cgroup->path);
    top_cgroups_find(&names->scope.host->cgroups, container, &paths);
    if (*path)
        claim_top(names, owner_for(names, container), role, *path);
}

static void find_unit_again(struct trace_names *names)
{
    const struct trace_scope *scope = &names->scope;
    if (!scope->target || scope->target->kind != TARGET_CGROUP || !scope->target_spec)
        return;
    struct trace_owner *owner = names->owners.items[0];
    AUTO(target_close) struct target again = {0};
    if (owner->tops[ROLE_TASKS].count == 0 &&
        target_resolve(scope->host, scope->target_spec, &again, NULL) == 0)
        adopt(names, owner, &again);
}

void trace_names_search(struct trace_names *names)
{
    bool is_early = names->searched_usec < names->opened_usec + SECOND_SEARCH_USEC;
    names->searched_usec = monotonic_usec();
    AUTO(target_list_close) struct target_list found = {0};
    struct error problem = {0};
    if (targets_open_all(names->scope.host, true, &found, &problem) < 0 && !names->problem.status)
        names->problem = problem;
    VEC_FOREACH (target, &found) {
        /* An ordinary user's record could lay claim to anyone's cgroup. */
        if (container_is_live(&target->container) || target->container.owner_uid)
            continue;
        VEC_FOREACH (cgroup, &names->cgroups)
            if (traced_cgroup_is_undecided(cgroup))
                claim_by_record(names, cgroup, &target->container);
    }
    VEC_FOREACH (target, &found)
        if (container_is_live(&target->container))
            adopt(names, owner_for(names, &target->container), target);
    find_unit_again(names);
    VEC_FOREACH (cgroup, &names->cgroups)
        if (cgroup->path && (!cgroup->is_settled || (is_provisional(cgroup->owner) && is_early)))
            judge(names, cgroup);
    names->search_cost_usec = monotonic_usec() - names->searched_usec;
}

uint64_t trace_names_next_search(const struct trace_names *names, bool events_are_waiting)
{
    uint64_t second = names->opened_usec + SECOND_SEARCH_USEC;
    uint64_t due = names->searched_usec < second ? second : NO_DEADLINE;
    uint64_t youngest = 0;
    VEC_FOREACH (cgroup, &names->cgroups)
        if (!cgroup->is_settled)
            youngest = MAX(youngest, cgroup->fresh_usec);
    if (!youngest)
        return due;
    /* Often at first, since the state of a container that exits at once lasts only milliseconds. */
    uint64_t gap = (MAX(names->searched_usec, youngest) - youngest) / 16;
    if (events_are_waiting)
        gap = MIN(gap, SEARCH_GAP_WITH_EVENTS_USEC);
    gap = MAX(gap, MAX(SEARCH_GAP_MIN_USEC, 3 * names->search_cost_usec));
    return MIN(due, names->searched_usec + gap);
}

char *cgroup_record_path(const struct cgroup_record *record, uint64_t mount_id,
                         const char *mount_root)
{
    if (record->levels > CGROUP_LEVELS_NAMED || record->ids[0] == 0)
        return NULL;
    size_t level = 0;
    while (level <= record->levels && record->ids[level] != mount_id)
        level++;
    if (level > record->levels)
        return NULL;
    AUTO_BUFFER struct buffer path = {0};
    if (!text_equal(mount_root, "/"))
        buffer_add_text(&path, mount_root);
    while (++level <= record->levels)
        buffer_printf(&path, "/%.*s", CGROUP_NAME_SIZE, record->names[level]);
    return path.length ? buffer_take(&path) : xstrdup("/");
}

/* Where the key is, or would go. */
static size_t position_of(const struct trace_names *names, uint64_t key)
{
    size_t low = 0, high = names->cgroups.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (names->cgroups.items[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void trace_names_add(struct trace_names *names, const struct cgroup_record *record)
{
    uint64_t key = record->head.cgroup;
    size_t at = position_of(names, key);
    if (at == names->cgroups.count || names->cgroups.items[at].key != key) {
        VEC_ADD(&names->cgroups);
        struct traced_cgroup *added = &names->cgroups.items[at];
        memmove(added + 1, added, (names->cgroups.count - 1 - at) * sizeof(*added));
        enum cgroup_role role = KEY_ROLE(key);
        const char *root = mount_of(names, role)->root ?: "/";
        *added = (struct traced_cgroup){
            .key = key,
            .path = cgroup_record_path(record, names->mount_ids[role], root),
        };
    }
    struct traced_cgroup *cgroup = &names->cgroups.items[at];
    if (record->head.kind == RECORD_FRESH_CGROUP)
        cgroup->fresh_usec = record->head.time_nsec / NSEC_PER_USEC;
    judge(names, cgroup);
}

const struct traced_cgroup *trace_names_find(const struct trace_names *names, uint64_t key)
{
    static const struct traced_cgroup unknown = {.is_settled = true};
    size_t at = position_of(names, key);
    bool is_known = at < names->cgroups.count && names->cgroups.items[at].key == key;
    return is_known ? &names->cgroups.items[at] : &unknown;
}

pid_t trace_owner_pid(const struct trace_owner *owner, const struct traced_pids *pids)
{
    if (!owner)
        return pids->at[0];
    /* One that was never seen running has a PID namespace of its own if its process is in one. */
    size_t level = figure_is_known(owner->pid_level) ? owner->pid_level.value : pids->at[1] != 0;
    return level < PID_LEVELS_SENT ? pids->at[level] : 0;
}

const char *trace_owner_name(const struct trace_owner *owner)
{
    return owner ? owner->name : "(host)";
}
