#include "runtime/container.h"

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

void container_free(struct container *container)
{
    free(container->name);
    free(container->id);
    free(container->image);
    free(container->pod);
    free(container->namespace);
    string_list_free(&container->recorded_cgroups);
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
