#include "applets/diagnose/record/changes.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "sample/figures.h"

enum {
    GONE_KEPT = 256
};

static void forget(struct acquaintance *known)
{
    fields_free(recorded_name_fields(), &known->name);
    free(known->image);
    free(known->health);
    for (int kind = 0; kind < LIMIT_KIND_COUNT; kind++)
        free(known->limits[kind]);
    *known = (struct acquaintance){0};
}

struct acquaintance *acquaintance_of(struct acquaintances *all, const struct recorded_name *name)
{
    struct acquaintance *known = NULL, *oldest = NULL;
    for (size_t i = 0; i < all->count && !known; i++) {
        struct acquaintance *each = all->items[i];
        if (text_equal(each->name.name, name->name) && recorded_name_is_same(&each->name, name))
            known = each;
        oldest = !oldest || each->used_usec < oldest->used_usec ? each : oldest;
    }
    if (!known) {
        known = oldest && all->count >= all->least_kept + GONE_KEPT ? oldest : NULL;
        if (known)
            forget(known);
        else
            VEC_PUSH(all, known = xcalloc(1, sizeof(*known)));
        fields_copy(recorded_name_fields(), name, &known->name);
    }
    known->used_usec = monotonic_usec();
    return known;
}

void acquaintances_free(struct acquaintances *all)
{
    VEC_FOREACH (known, all) {
        forget(*known);
        free(*known);
    }
    VEC_FREE(all);
}

static void add_event(struct frames *frames, const struct watched *watched, const char *kind,
                      char *summary)
{
    struct recorded_event event = {.kind = (char *)kind, .of = watched->name};
    event.summary = summary;
    frames_add_event(frames, event);
}

void changes_note_start(struct frames *frames, struct acquaintance *known, struct watched *watched,
                        struct figure started_usec)
{
    const struct recorded *now = &watched->now;
    /* A runtime's files can be unreadable for a moment, and the run then comes a second time. */
    bool is_known_run = known->host_pid.value && known->host_pid.value == now->host_pid.value &&
                        known->start_ticks.value == now->start_ticks.value;
    if (figure_is_known(started_usec) && !is_known_run) {
        bool has_run = figure_is_known(known->host_pid) || now->restarts.value > 0;
        struct buffer summary = {0};
        buffer_add_text(&summary, has_run ? "restarted" : "started");
        if (now->restarts.value > 0)
            buffer_printf(&summary, " (restart %" PRIu64 ")", now->restarts.value);
        if (now->image && !known->image)
            buffer_printf(&summary, " from the image %s", now->image);
        frames_add_event(frames, (struct recorded_event){.time_usec = started_usec,
                                                         .kind = (char *)EVENT_START,
                                                         .summary = buffer_take(&summary),
                                                         .of = watched->name});
        watched->oom_kills_reported = figure_of(0);
        known->is_paused = false;
        string_replace(&known->health, NULL);
    } else {
        known->is_paused = text_equal(now->state, container_state_name(CONTAINER_PAUSED));
    }
    if (known->image && now->image && !text_equal(known->image, now->image))
        add_event(frames, watched, EVENT_IMAGE,
                  xasprintf("its image changed from %s to %s", known->image, now->image));
    string_replace(&known->image, now->image);
    known->host_pid = figure_or_zero(now->host_pid);
    known->start_ticks = now->start_ticks;
}

static char *describe_limit(struct figure limit, bool is_bytes)
{
    if (!figure_is_known(limit))
        return limit.state == FIGURE_UNLIMITED ? xstrdup("none") : NULL;
    if (!is_bytes)
        return xasprintf("%" PRIu64, limit.value);
    /* Exactly, since a change that rounds away would be missed. */
    if (limit.value % MIB)
        return xasprintf("%" PRIu64 "KiB", limit.value / KIB);
    return limit.value % GIB ? xasprintf("%" PRIu64 "MiB", limit.value / MIB)
                             : xasprintf("%" PRIu64 "GiB", limit.value / GIB);
}

static char *describe_io_limits(const struct io_sample *io)
{
    AUTO_BUFFER struct buffer text = {0};
    VEC_FOREACH (device, &io->devices) {
        for (int counter = 0; counter < IO_COUNTER_COUNT; counter++) {
            const struct figure *limit = device_column(device, counter).limit;
            if (figure_is_known(*limit))
                buffer_printf(&text, "%s%s %s=%" PRIu64, text.length ? ", " : "", device->device,
                              io_limit_name(counter), limit->value);
        }
    }
    return io->problem ? NULL : xstrdup(text.length ? text.data : "none");
}

static char *describe_quota(const struct cpu_sample *cpu)
{
    double cores = cpu_level_cores(cpu_tightest_level(cpu));
    if (!isfinite(cores))
        return isinf(cores) ? xstrdup("none") : NULL;
    return xasprintf("%s CPU%s", format_decimal(cores, 3).text, cores == 1 ? "" : "s");
}

static void note_limits(struct frames *frames, struct acquaintance *known,
                        const struct watched *watched)
{
    static const char *const names[] = {"CPU limit",   "set of CPUs", "memory limit",
                                        "memory.high", "PID limit",   "I/O limit"};
    const struct sample *sample = &watched->now.sample;
    char *limits[LIMIT_KIND_COUNT] = {
        [LIMIT_CPU] = describe_quota(&sample->cpu),
        [LIMIT_CPUSET] = copy_of(sample->cpu.cpuset),
        [LIMIT_MEMORY] = describe_limit(sample->memory.limit_bytes, true),
        [LIMIT_MEMORY_HIGH] = describe_limit(sample->memory.high_bytes, true),
        [LIMIT_PIDS] = describe_limit(sample->pids.smallest_limit, false),
        [LIMIT_IO] = describe_io_limits(&sample->io),
    };
    for (int kind = 0; kind < LIMIT_KIND_COUNT; kind++) {
        if (!limits[kind])
            continue;
        if (known->limits[kind] && !text_equal(known->limits[kind], limits[kind]))
            add_event(frames, watched, EVENT_LIMIT,
                      xasprintf("its %s changed from %s to %s", names[kind], known->limits[kind],
                                limits[kind]));
        free(known->limits[kind]);
        known->limits[kind] = limits[kind];
    }
}

static void note_health(struct frames *frames, struct acquaintance *known,
                        const struct watched *watched)
{
    const struct health_evidence *health = &watched->now.health;
    if (!health->status || text_equal(health->status, known->health))
        return;
    bool has_output = text_equal(health->status, "unhealthy") && health->output && *health->output;
    if (known->health)
        add_event(frames, watched, EVENT_HEALTH,
                  xasprintf("its health changed from %s to %s%s%.200s", known->health,
                            health->status, has_output ? "; the check says: " : "",
                            has_output ? health->output : ""));
    string_replace(&known->health, health->status);
}

uint64_t changes_note_oom_kills(struct frames *frames, struct watched *watched, uint64_t at_least)
{
    const struct memory_sample *memory = &watched->now.sample.memory;
    uint64_t kills =
        MAX(figure_delta(watched->oom_kills_reported, memory->events.oom_kills).value, at_least);
    if (figure_is_known(memory->events.oom_kills))
        watched->oom_kills_reported = memory->events.oom_kills;
    if (kills == 0)
        return 0;
    struct buffer summary = {0};
    buffer_printf(&summary, "the OOM killer killed %" PRIu64 " of its processes", kills);
    if (figure_is_known(memory->limit_bytes))
        buffer_printf(&summary, "; its memory limit is %s",
                      format_bytes(memory->limit_bytes.value).text);
    add_event(frames, watched, EVENT_OOM_KILL, buffer_take(&summary));
    return kills;
}

void changes_note(struct frames *frames, struct acquaintance *known, struct watched *watched)
{
    bool is_paused = text_equal(watched->now.state, container_state_name(CONTAINER_PAUSED));
    if (is_paused != known->is_paused)
        add_event(frames, watched, is_paused ? EVENT_PAUSE : EVENT_RESUME,
                  xstrdup(is_paused ? "was paused" : "was resumed"));
    known->is_paused = is_paused;
    note_limits(frames, known, watched);
    note_health(frames, known, watched);
    changes_note_oom_kills(frames, watched, 0);
}

void changes_note_rename(struct frames *frames, struct acquaintances *all,
                         const struct watched *watched, const struct container *renamed)
{
    struct recorded_name name = recorded_name_of(renamed);
    struct acquaintance *known = acquaintance_of(all, &watched->name);
    struct acquaintance *successor = acquaintance_of(all, &name);
    struct recorded_name kept = successor->name;
    successor->name = (struct recorded_name){0};
    forget(successor);
    *successor = *known;
    *known = (struct acquaintance){.name = successor->name};
    successor->name = kept;
    frames_add_event(frames, (struct recorded_event){
                                 .kind = (char *)EVENT_RENAME,
                                 .summary = xasprintf("was renamed from %s", watched->name.name),
                                 .of = name});
}
