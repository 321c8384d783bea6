#include "runtime/container.h"

#include "base/text.h"

const char *container_state_name(enum container_state state)
{
    static const char *const names[] = {
        [CONTAINER_EXITED] = "exited",
        [CONTAINER_RUNNING] = "running",
        [CONTAINER_PAUSED] = "paused",
        [CONTAINER_RESTARTING] = "restarting",
    };
    return names[state];
}

bool container_is_live(const struct container *container)
{
    return container->state == CONTAINER_RUNNING || container->state == CONTAINER_PAUSED;
}

bool container_may_be_restarting(const struct container *container)
{
    return container->state == CONTAINER_EXITED && !figure_is_known(container->exit_status) &&
           container->restarts.value > 0;
}

static bool is_same_text(const char *a, const char *b)
{
    return a == b || text_equal(a, b);
}

bool container_is_same(const struct container *a, const struct container *b)
{
    return text_equal(a->runtime, b->runtime) && a->owner_uid == b->owner_uid &&
           is_same_text(a->namespace, b->namespace) && text_equal(a->name, b->name);
}

bool container_is_same_run(const struct container *a, const struct container *b)
{
    if (a->host_pid || b->host_pid)
        return a->host_pid == b->host_pid && a->start_ticks == b->start_ticks;
    return a->id ? text_equal(a->id, b->id) && a->owner_uid == b->owner_uid
                 : container_is_same(a, b);
}

void container_free(struct container *container)
{
    free(container->name);
    free(container->id);
    free(container->image);
    free(container->pod);
    free(container->namespace);
    string_list_free(&container->recorded_cgroups);
    free(container->name_folder);
    free(container->short_name);
    free(container->project);
    free(container->command);
    free(container->user);
    string_list_free(&container->ports);
    *container = (struct container){0};
}

void container_list_free(struct container_list *list)
{
    VEC_FOREACH (container, list)
        container_free(container);
    VEC_FREE(list);
}
