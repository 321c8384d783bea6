#include "cli/past.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/options.h"
#include "container/resolve.h"
#include "store/hindsight.h"
#include "store/replay.h"

int invocation_open_recording(struct invocation *call, struct recording *recording)
{
    return recording_open(call->host, option_value(call, OPTION_DIR), recording, call->err);
}

bool invocation_is_about_past(const struct invocation *call)
{
    if (call->applet->flags & APPLET_ONLY_READS_RECORDING)
        return true;
    for (const struct option_spec *spec = call->applet->options; spec && spec->key; spec++)
        if ((call->applet->flags & APPLET_READS_RECORDING) && spec->name &&
            text_list_has("at since until", " ", spec->name) && option_given(call, spec->key))
            return true;
    return false;
}

char *exact_spec(const struct container *container)
{
    return xasprintf("%s:%s%s%s", container->runtime, container->namespace ?: "",
                     container->namespace ? "/" : "", container->name);
}

/* The recording knows containers by name. A PID or a cgroup means the one that has it now. */
static int name_live_target(struct invocation *call, char **name)
{
    const char *spec = call->target_spec;
    AUTO(target_close) struct target own = {0};
    const struct target *target = call->target;
    if (!target && spec &&
        (text_after(spec, "pid:") || text_after(spec, "cgid:") || text_after(spec, "unit:") ||
         text_after(spec, "cgroup:"))) {
        int result = target_resolve(call->host, spec, &own, call->err);
        if (result < 0)
            return result;
        target = &own;
    }
    call->target = NULL;
    if (!target || target->kind == TARGET_SELF)
        return 0;
    if (target->kind != TARGET_CONTAINER)
        return error_set(call->err, STATUS_NO_TARGET,
                         "%s is not a container, and only containers are recorded",
                         target->container.name);
    call->target_spec = *name = exact_spec(&target->container);
    return 0;
}

static int check_figures(struct invocation *call, const struct past_run *run, uint64_t at_usec)
{
    if ((call->applet->flags & APPLET_ACCEPTS_STOPPED) || !sample_is_empty(&run->window.after))
        return 0;
    if (!run->has_ended)
        return error_set(call->err, STATUS_NO_TARGET,
                         "%s was not running at %s; `timeline` shows when it ran", run->name.name,
                         format_moment(at_usec).text);
    return error_set(call->err, STATUS_NO_TARGET,
                     "%s was not running at %s; for its last figures, use --at '%s'",
                     run->name.name, format_moment(at_usec).text,
                     format_moment(run->seen_usec + USEC_PER_SEC - 1).text);
}

int invocation_load_past(struct invocation *call, uint64_t at_usec, uint64_t length_usec)
{
    struct replayed_call *replayed = call->replayed;
    const char *spec = call->target_spec;
    struct past loaded = {0};
    int result = past_load(&replayed->recording, spec, at_usec, length_usec, &loaded, call->err);
    if (result == 0 && spec)
        result = check_figures(call, loaded.items[0], at_usec);
    past_free(result < 0 ? &loaded : &replayed->past);
    if (result < 0)
        return result;
    replayed->past = loaded;
    replayed->at_usec = at_usec;
    call->target = spec ? &loaded.items[0]->target : NULL;
    return 0;
}

int invocation_enter_past(struct invocation *call, struct replayed_call *replayed, char **live_name)
{
    int result = name_live_target(call, live_name);
    if (result < 0 || !option_given(call, OPTION_AT))
        return result;
    if (!call->target_spec && !(call->applet->flags & APPLET_COVERS_ALL))
        return usage_error(call, "--at needs a container, as in `cgdbg api %s --at 10m`",
                           call->name);
    uint64_t at_nsec = 0;
    call->replayed = replayed;
    result = argument_moment(call, "--at", option_value(call, OPTION_AT), &at_nsec)
                 ?: invocation_open_recording(call, &replayed->recording)
                        ?: invocation_load_past(call, at_nsec / NSEC_PER_USEC, SHORTEST_PAST_WINDOW);
    if (result == 0 && call->target && replayed->past.items[0]->has_ended &&
        !(call->applet->flags & APPLET_ACCEPTS_STOPPED))
        output_warn("%s exited at %s; these are its last figures", call->target->container.name,
                    format_moment(replayed->past.items[0]->seen_usec).text);
    return result;
}

void replayed_call_close(struct replayed_call *replayed)
{
    past_free(&replayed->past);
    recording_close(&replayed->recording);
}

int invocation_find_death(struct invocation *call, const char *target_spec, struct incident *death)
{
    AUTO_RECORDING struct recording recording = {0};
    if (recording_open(call->host, option_value(call, OPTION_DIR), &recording, NULL) < 0)
        return -ENOENT;
    AUTO_FREE char *path = deaths_find(&recording, target_spec, death, call->err);
    if (!path)
        return -ENOENT;
    struct hindsight_evidence *hindsight = incident_add(death, &evidence_hindsight, AT_END);
    string_replace(&hindsight->death_bundle, path);
    call->death = death;
    return 0;
}
