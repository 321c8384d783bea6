#include "container/targets.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file_limit.h"
#include "container/unclaimed.h"

static int compare_names(const void *a, const void *b)
{
    const struct container *first = &((const struct target *)a)->container;
    const struct container *second = &((const struct target *)b)->container;
    return strcmp(first->name, second->name) ?: strcmp(first->runtime, second->runtime);
}

static void open_each(const struct host *host, bool with_stopped, struct container_list *found,
                      struct target_list *targets)
{
    VEC_FOREACH (container, found) {
        struct target target;
        if (target_open(host, TARGET_CONTAINER, container, &target, &found->problem) < 0)
            continue;
        if (with_stopped || container_is_live(&target.container))
            VEC_PUSH(targets, target);
        else
            target_close(&target);
    }
    found->count = 0;
}

int targets_open_all(const struct host *host, bool with_stopped, struct target_list *targets,
                     struct error *err)
{
    /* Each target holds descriptors. */
    file_limit_raise();
    AUTO(container_list_free) struct container_list found = {0};
    containers_discover(host, NULL, &found);
    open_each(host, with_stopped, &found, targets);
    unclaimed_discover(host, targets, &found);
    open_each(host, false, &found, targets);
    VEC_SORT(targets, compare_names);

    string_replace(&targets->damage, found.damage.status ? found.damage.message : NULL);
    const char *advice = targets->count == 0 ? host_pid_namespace_advice(host) : NULL;
    if (advice && !found.problem.status)
        error_record(&found.problem, STATUS_CANNOT_MEASURE, 0, "%s", advice);
    if (found.problem.status && err)
        *err = found.problem;
    return found.problem.status ? -EIO : 0;
}

uint64_t containers_fingerprint(const struct host *host)
{
    AUTO(pid_list_free) struct pid_list pids = {0};
    proc_list_programs(host->proc_fd, &pids);
    /* A namespace's number is soon reused, so each counts with the lowest PID in it. */
    AUTO_FREE uint64_t *pairs = xcalloc(pids.count + 1, sizeof(*pairs));
    for (size_t i = 0; i < pids.count; i++) {
        uint64_t id = 0;
        int result = proc_peek_namespace(host->proc_fd, pids.items[i], "mnt", &id);
        if (!errno_is_gone(result))
            pairs[i] = (result == 0 ? id : (uint64_t)pids.items[i]) << 32 | (uint64_t)pids.items[i];
    }
    qsort(pairs, pids.count, sizeof(*pairs), compare_u64);
    uint64_t fingerprint = 0;
    for (size_t i = 0; i < pids.count; i++)
        if (i == 0 || pairs[i] >> 32 != pairs[i - 1] >> 32)
            fingerprint = (fingerprint ^ pairs[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return fingerprint;
}
