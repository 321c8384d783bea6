#include "runtime/container.h"

#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "kernel/procfs.h"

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
    if (container->paths.pod_log && !container->pod_is_running)
        return false;
    return container->state == CONTAINER_EXITED && !figure_is_known(container->exit_status) &&
           container->restarts.value > 0 && !container->is_earlier_run && !container->was_stopped;
}

bool container_is_failing(const struct container *container)
{
    if (container_is_live(container) || container->is_earlier_run || container->is_pause)
        return false;
    return container->state == CONTAINER_RESTARTING || container_may_be_restarting(container) ||
           (container->pod_is_running && container->exit_status.value > 0);
}

const struct container *container_last_ended(const struct container *container)
{
    if (container_is_live(container))
        return container->previous ?: figure_is_known(container->finished_usec) ? container : NULL;
    bool is_being_started = container->never_started && !container->start_error;
    return is_being_started && container->previous ? container->previous : container;
}

struct figure container_process_start_usec(const struct container *container)
{
    return figure_of(realtime_usec() - boottime_usec() + ticks_to_usec(container->start_ticks));
}

int signal_of_exit_status(struct figure status)
{
    return status.value > 128 && status.value - 128 < NSIG ? (int)status.value - 128 : 0;
}

struct short_text signal_name(int number)
{
    const char *name = sigabbrev_np(number);
    return name ? short_text_of("SIG%s", name) : short_text_of("signal %d", number);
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
    free(container->paths.directory);
    free(container->paths.run_directory);
    free(container->paths.layer);
    free(container->paths.socket);
    free(container->paths.pod_log);
    free(container->start_error);
    if (container->previous)
        container_free(container->previous);
    free(container->previous);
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

bool container_restart_is_isolated(const struct container *container)
{
    /* The kubelet, too, forgets its back-off after a run of ten minutes. */
    const double long_run_usec = 600.0 * USEC_PER_SEC;
    const struct container *previous = container->previous;
    double boot_usec = (double)(realtime_usec() - boottime_usec());
    if (!container_is_live(container))
        return false;
    if (!previous)
        return figure_to_double(container->finished_usec) < boot_usec;
    return figure_to_double(previous->started_usec) < boot_usec ||
           figure_to_double(figure_subtract(previous->finished_usec, previous->started_usec)) >
               long_run_usec;
}
