#include "applets/diagnose/record/census.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "sample/survey.h"

/* An engine records a start or an exit some time after it happens. */
#define ENGINE_LAG_USEC (300 * USEC_PER_MSEC)
#define RECORD_AWAITED_USEC (30 * USEC_PER_SEC)
#define STATUS_AWAITED_USEC USEC_PER_SEC
#define DAEMON_PAUSE_USEC (60 * USEC_PER_SEC)
/* While containers start without a pause, listing them takes at most this share of the time, */
#define LISTING_SHARE 20
/* as long as a container that lives for a second is still seen. */
#define LISTING_PAUSE_MAX_USEC (400 * USEC_PER_MSEC)

static void ask_for_listing(struct census *census, uint64_t again_usec)
{
    uint64_t now = monotonic_usec();
    census->list_due_usec = MIN(census->list_due_usec, MAX(now, census->list_allowed_usec));
    census->list_until_usec = MAX(census->list_until_usec, now + again_usec);
}

static void on_start(void *context, uint64_t cgroup_id, pid_t host_pid)
{
    struct census *census = context;
    /* `docker exec` and health checks start programs in containers that are known. */
    VEC_FOREACH (watched, &census->runs)
        if ((*watched)->stage == STAGE_RECORDING && !(*watched)->has_exit &&
            ((*watched)->tasks_cgroup_id == cgroup_id ||
             (*watched)->now.host_pid.value == (uint64_t)host_pid))
            return;
    ask_for_listing(census, ENGINE_LAG_USEC);
}

static void on_process_exit(void *context, const struct exit_record *record)
{
    struct census *census = context;
    VEC_FOREACH (each, &census->runs) {
        struct watched *watched = *each;
        if (watched->now.host_pid.value == record->base.task.pids.at[0] && watched->is_live &&
            !watched->has_exit) {
            watched->exit = *record;
            watched->has_exit = true;
        }
    }
    ask_for_listing(census, ENGINE_LAG_USEC);
}

static void announce(struct census *census, struct watched *watched)
{
    const struct container *container = &watched->entry->target->container;
    bool is_new = ticks_to_usec(container->start_ticks) >= census->opened_ticks_usec;
    watched->stage = STAGE_RECORDING;
    if (watched->is_live)
        changes_note_start(census->frames, acquaintance_of(&census->known, &watched->name), watched,
                           is_new ? container_process_start_usec(container) : UNKNOWN_FIGURE);
}

void census_read_health(struct census *census, struct watched *watched)
{
    bool has_hung =
        census->daemon_hung_usec && monotonic_usec() < census->daemon_hung_usec + DAEMON_PAUSE_USEC;
    bool hangs = has_hung;
    if (watched->is_live && watched->entry->target->container.has_health_check)
        watched_read_health(watched, &hangs);
    if (hangs && !has_hung)
        census->daemon_hung_usec = monotonic_usec();
}

void census_record(struct census *census, struct watched *watched)
{
    if (!watched_sample(watched))
        return;
    if (watched->stage == STAGE_SETTLING) {
        announce(census, watched);
        census_read_health(census, watched);
    }
    frames_add_run(census->frames, &watched->written, &watched->name, &watched->now);
    if (watched->is_live)
        changes_note(census->frames, acquaintance_of(&census->known, &watched->name), watched);
}

static void end_run(struct census *census, struct watched *watched)
{
    cgroup_pool_begin_round(&census->pool, false);
    watched_sample_last(watched);
    cgroup_pool_end_round(&census->pool);
    lives_take(&census->lives);
    lives_watch(&census->lives, (pid_t)watched->now.host_pid.value, false);
    if (watched->stage == STAGE_SETTLING)
        announce(census, watched);
    acquaintance_of(&census->known, &watched->name)->awaits_record_usec =
        monotonic_usec() + RECORD_AWAITED_USEC;
    watched->stage = STAGE_ENDING;
    watched->due_usec = monotonic_usec() + STATUS_AWAITED_USEC;
    if (watched->has_exit)
        endings_report(&census->endings, watched, watched->entry->target);
    ask_for_listing(census, watched->has_exit ? ENGINE_LAG_USEC : STATUS_AWAITED_USEC);
    watched_release(watched);
}

static bool is_sampled(const struct watched *watched)
{
    return watched->entry && watched->is_live;
}

/* A run that was too short to be seen alive has only its runtime's record. */
static void report_unseen_run(struct census *census, struct acquaintance *known,
                              const struct roster_entry *entry)
{
    const struct container *record = &entry->target->container;
    struct watched *unseen = watched_open(entry, NULL, 0, 0);
    if (!record->never_started && !record->start_error)
        changes_note_start(census->frames, known, unseen,
                           figure_min(record->started_usec, record->finished_usec));
    endings_report(&census->endings, unseen, entry->target);
    frames_flush(census->frames);
    watched_free(unseen);
}

static void take_recorded_end(struct census *census, const struct roster_entry *entry,
                              uint64_t since_usec)
{
    const struct container *record = &entry->target->container;
    if (record->finished_usec.value < since_usec || record->is_pause)
        return;
    struct recorded_name name = recorded_name_of(record);
    struct acquaintance *known = acquaintance_of(&census->known, &name);
    if (record->finished_usec.value <= known->finished_usec.value)
        return;
    known->finished_usec = record->finished_usec;
    bool was_seen = monotonic_usec() < known->awaits_record_usec;
    known->awaits_record_usec = 0;
    if (container_is_live(record))
        return;
    VEC_FOREACH (each, &census->runs) {
        struct watched *watched = *each;
        if (watched->stage != STAGE_ENDING || !recorded_name_is_same(&watched->name, &name))
            continue;
        watched->now.exit_status = record->exit_status;
        watched->now.oom_killed = record->oom_killed;
        endings_report(&census->endings, watched, entry->target);
    }
    if (!was_seen)
        report_unseen_run(census, known, entry);
}

static void follow_entry(struct census *census, struct watched *watched)
{
    const struct roster_entry *entry = watched->entry;
    const struct container *container = &entry->target->container;
    if (entry->change == ROSTER_WENT && watched->is_live &&
        target_check_alive(entry->target, NULL) < 0) {
        end_run(census, watched);
    } else if (entry->change == ROSTER_WENT || !survey_takes_in(container)) {
        lives_watch(&census->lives, (pid_t)watched->now.host_pid.value, false);
        watched_release(watched);
        watched->stage = STAGE_OVER;
    } else {
        if (entry->change == ROSTER_RENAMED && watched->stage == STAGE_RECORDING)
            changes_note_rename(census->frames, &census->known, watched, container);
        watched_describe(watched, container);
    }
}

static bool is_followed(const struct census *census, const struct roster_entry *entry)
{
    VEC_FOREACH (watched, &census->runs)
        if ((*watched)->entry == entry)
            return true;
    return false;
}

static void add_newcomers(struct census *census)
{
    VEC_FOREACH (each, &census->roster) {
        const struct roster_entry *entry = *each;
        if (entry->change == ROSTER_WENT || !survey_takes_in(&entry->target->container) ||
            is_followed(census, entry))
            continue;
        struct watched *watched =
            watched_open(entry, &census->pool, census->lives.controller, census->roster.count);
        if (watched->is_live)
            lives_watch(&census->lives, entry->target->container.host_pid, true);
        watched->due_usec = census->listed_usec ? monotonic_usec() + ENGINE_LAG_USEC : 0;
        VEC_PUSH(&census->runs, watched);
    }
    census->known.least_kept = census->runs.count;
}

static void follow_roster(struct census *census)
{
    uint64_t since_usec = census->listed_usec - MIN(census->listed_usec, RECORD_AWAITED_USEC);
    uint64_t opened_usec = realtime_usec() - boottime_usec() + census->opened_ticks_usec;
    VEC_FOREACH (watched, &census->runs)
        if ((*watched)->entry)
            follow_entry(census, *watched);
    VEC_FOREACH (entry, &census->roster)
        if ((*entry)->change != ROSTER_WENT)
            take_recorded_end(census, *entry, MAX(since_usec, opened_usec));
    add_newcomers(census);
    census->listed_usec = realtime_usec();
}

static void list_if_due(struct census *census)
{
    uint64_t began = monotonic_usec();
    if (began < census->list_due_usec)
        return;
    census->list_due_usec = NO_DEADLINE;
    roster_refresh(&census->roster);
    follow_roster(census);
    uint64_t now = monotonic_usec();
    census->list_allowed_usec = now + MIN((now - began) * LISTING_SHARE, LISTING_PAUSE_MAX_USEC);
    if (began < census->list_until_usec)
        census->list_due_usec =
            MAX(census->list_allowed_usec, MIN(census->list_until_usec, began + ENGINE_LAG_USEC));
}

/* A run that is settling waits for one more listing, which may have its real name. */
static uint64_t due_usec_of(const struct census *census, const struct watched *watched)
{
    if (watched->stage == STAGE_SETTLING && census->roster.listed_usec < watched->due_usec &&
        census->list_due_usec != NO_DEADLINE)
        return MAX(watched->due_usec,
                   MIN(census->list_due_usec, watched->due_usec + ENGINE_LAG_USEC));
    return watched->stage == STAGE_RECORDING ? NO_DEADLINE : watched->due_usec;
}

static void advance_stages(struct census *census)
{
    size_t kept = 0;
    VEC_FOREACH (each, &census->runs) {
        struct watched *watched = *each;
        bool is_due = monotonic_usec() >= due_usec_of(census, watched);
        if (is_due && watched->stage == STAGE_SETTLING) {
            cgroup_pool_begin_round(&census->pool, true);
            census_record(census, watched);
            cgroup_pool_end_round(&census->pool);
            watched->due_usec = monotonic_usec() + ENGINE_LAG_USEC;
        } else if (is_due && watched->stage == STAGE_ENDING) {
            endings_report(&census->endings, watched, NULL);
        }
    }
    VEC_FOREACH (watched, &census->runs) {
        if ((*watched)->stage == STAGE_OVER)
            watched_free(*watched);
        else
            census->runs.items[kept++] = *watched;
    }
    census->runs.count = kept;
    frames_flush(census->frames);
}

void census_wait(struct census *census, uint64_t deadline_usec)
{
    while (monotonic_usec() < deadline_usec && !interrupted()) {
        uint64_t until = MIN(deadline_usec, census->list_due_usec);
        size_t run_count = census->runs.count;
        census->fds.count = 0;
        VEC_FOREACH (each, &census->runs) {
            until = MIN(until, due_usec_of(census, *each));
            VEC_PUSH(&census->fds, {.fd = is_sampled(*each) ? (*each)->entry->target->pidfd : -1,
                                    .events = POLLIN});
        }
        for (size_t i = 0; i <= SAVERS_MAX; i++)
            VEC_PUSH(&census->fds, {.fd = lives_fd(&census->lives), .events = POLLIN});
        until = MIN(until, endings_list_fds(&census->endings, census->fds.items + run_count));
        poll_until(census->fds.items, census->fds.count, until);

        bool has_news = census->fds.items[census->fds.count - 1].revents;
        for (size_t i = 0; i < run_count; i++) {
            if (census->fds.items[i].revents)
                end_run(census, census->runs.items[i]);
            has_news |= census->fds.items[i].revents;
        }
        lives_take(&census->lives);
        endings_collect(&census->endings);
        frames_flush(census->frames);
        /* A listing takes long enough for a dead container's cgroup to go, so exits come first. */
        if (!has_news || monotonic_usec() >= census->list_due_usec + ENGINE_LAG_USEC / 10)
            list_if_due(census);
        advance_stages(census);
    }
}

void census_catch_up(struct census *census)
{
    if (roster_refresh_if_due(&census->roster))
        follow_roster(census);
}

int census_open(struct census *census, const struct host *host, struct frames *frames,
                struct error *err)
{
    *census = (struct census){
        .frames = frames,
        .pool.reads_once = true,
        .lives = {.on_start = on_start, .on_exit = on_process_exit, .context = census},
        .endings = {.host = host, .frames = frames, .all = &census->runs},
        .opened_ticks_usec = boottime_usec(),
        .list_due_usec = NO_DEADLINE,
    };
    /* First, so that a container is either listed or seen to start. */
    int result = lives_open(&census->lives, host, err);
    roster_open(&census->roster, host, NULL);
    add_newcomers(census);
    census->listed_usec = realtime_usec();
    return result;
}

void census_close(struct census *census)
{
    VEC_FOREACH (watched, &census->runs)
        if ((*watched)->stage == STAGE_ENDING)
            endings_report(&census->endings, *watched, NULL);
    frames_flush(census->frames);
    endings_close(&census->endings, monotonic_usec() + 2 * census->roster.host->timeout_usec);
    VEC_FOREACH (watched, &census->runs)
        watched_free(*watched);
    VEC_FREE(&census->runs);
    VEC_FREE(&census->fds);
    acquaintances_free(&census->known);
    roster_close(&census->roster);
    lives_close(&census->lives);
}
