#include "target/discover.h"

#include <sys/resource.h>

#include "target/runtimes/runtime.h"

void containers_discover(const struct host *host, struct container_list *list)
{
    *list = (struct container_list){0};
    struct discovery discovery = {.host = host, .found = list};
    runtime_processes_scan(&discovery);
    /* Engines come first: they know the names of containers that runc knows only by id. */
    docker_discover(&discovery);
    runc_discover(&discovery);
    runtime_processes_free(&discovery);
}

static int compare_names(const void *a, const void *b)
{
    const struct container *first = &((const struct target *)a)->container;
    const struct container *second = &((const struct target *)b)->container;
    return strcmp(first->name, second->name) ?: strcmp(first->runtime, second->runtime);
}

int targets_open_all(const struct host *host, bool with_stopped, struct target_list *targets,
                     struct error *err)
{
    /* Each target holds descriptors, and the usual soft limit of 1024 is there only for select().
     */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    AUTO(container_list_free) struct container_list found = {0};
    containers_discover(host, &found);
    VEC_FOREACH (container, &found) {
        struct target target;
        if (target_open(host, TARGET_CONTAINER, container, &target, &found.problem) < 0)
            continue;
        if (with_stopped || container_is_live(&target.container))
            VEC_PUSH(targets, target);
        else
            target_close(&target);
    }
    VEC_SORT(targets, compare_names);
    if (found.problem.status && err)
        *err = found.problem;
    return found.problem.status ? -EIO : 0;
}
