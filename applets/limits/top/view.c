#include "applets/limits/top/view.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "store/replay.h"

#define FIRST_WINDOW_USEC (300 * USEC_PER_MSEC)

static const unsigned SHOWN_PARTS = SAMPLE_THROTTLING | SAMPLE_CPU_TIME | SAMPLE_MEMORY |
                                    SAMPLE_IO | SAMPLE_PIDS | SAMPLE_PRESSURE | SAMPLE_TRAFFIC;

static void forget_figures(struct view *view)
{
    survey_close(&view->survey);
    process_list_free(&view->processes);
    VEC_FREE(&view->threads);
}

void view_close(struct view *view)
{
    forget_figures(view);
    target_close(&view->picked);
    string_replace(&view->picked_spec, NULL);
}

static int read_tasks(struct view *view)
{
    const struct invocation *call = view->call;
    if (!call->target)
        return 0;
    struct process_list now = {0};
    int result = processes_collect(call->target, PROCESS_STATUS | PROCESS_COMMAND, &now, call->err);
    processes_compare_cpu(&view->processes, &now);
    process_list_free(&view->processes);
    view->processes = now;
    if (view->level == LEVEL_THREADS)
        thread_usages_advance(&view->threads, call->target, &view->processes,
                              view->threads_of.host_pid ? &view->threads_of : NULL, call->out);
    return result;
}

/* The processes are the busiest and the largest, which were read up to a minute earlier. */
static int load_moment(struct view *view, uint64_t time_usec)
{
    struct invocation *call = view->call;
    int result = invocation_load_past(call, time_usec, view->delay_usec);
    if (result < 0)
        return result;
    survey_take_past(call, SHOWN_PARTS, &view->survey);
    process_list_free(&view->processes);
    if (!call->target)
        return 0;
    VEC_FOREACH (recorded, &call->replayed->past.items[0]->run.processes) {
        struct process *process = VEC_ADD(&view->processes);
        process->pid = (pid_t)recorded->pid.value;
        process->host_pid = process->live_tid = (pid_t)recorded->host_pid.value;
        process->stat.state = *(recorded->state ?: "?");
        process->stat.threads = (int)recorded->threads.value;
        process->rss_bytes = recorded->rss_bytes;
        process->cpu_pct = figure_to_double(recorded->cpu_permille) / 10;
        process->command = copy_of(recorded->comm);
    }
    return 0;
}

static int read_after(struct view *view, uint64_t window_usec)
{
    return survey_advance(view->call, &view->survey, window_usec) ?: read_tasks(view);
}

int view_begin(struct view *view)
{
    struct invocation *call = view->call;
    if (call->replayed)
        return load_moment(view, call->replayed->at_usec);
    forget_figures(view);
    return survey_begin(call, SHOWN_PARTS | (call->target ? SAMPLE_CPU_SETTINGS : 0), &view->survey)
        ?: read_tasks(view) ?: read_after(view, MIN(view->delay_usec, FIRST_WINDOW_USEC));
}

int view_advance(struct view *view)
{
    int result = read_after(view, view->delay_usec);
    /* Afterwards, so that the first window of a new container is a whole one. */
    if (roster_refresh_if_due(&view->survey.roster))
        survey_follow_roster(&view->survey);
    return result;
}

uint64_t view_due_usec(const struct view *view)
{
    return view->call->replayed ? NO_DEADLINE : view->survey.read_at_usec + view->delay_usec;
}

uint64_t view_time_usec(const struct view *view)
{
    return view->call->replayed ? view->call->replayed->past.time_usec : realtime_usec();
}

int view_step(struct view *view, bool goes_back, uint64_t distance_usec)
{
    struct invocation *call = view->call;
    const struct recording *recording = &call->replayed->recording;
    uint64_t now = view_time_usec(view),
             reach = distance_usec - MIN(distance_usec, call->replayed->past.interval_usec / 2);
    uint64_t time =
        past_next_round(recording, goes_back ? now - MIN(now - 1, reach) : now + reach, goes_back)
            ?: past_next_round(recording, goes_back ? 0 : UINT64_MAX, !goes_back);
    if (!time || time == now)
        return error_set(call->err, STATUS_CANNOT_MEASURE, "the recording %s at %s",
                         goes_back ? "begins" : "ends", format_moment(now).text);
    return load_moment(view, time);
}

int view_pick_container(struct view *view, const struct subject *subject)
{
    struct invocation *call = view->call;
    string_replace(&view->picked_spec, NULL);
    call->target_spec = view->picked_spec = exact_spec(&subject->target->container);
    view->level = LEVEL_PROCESSES;
    if (!call->replayed) {
        /* Taken over and not looked up again: the name may be another container's by now. */
        view->picked = *subject->entry->target;
        *subject->entry->target = (struct target){0};
        call->target = &view->picked;
    }
    return view_begin(view);
}

int view_leave_container(struct view *view)
{
    view_close(view);
    view->call->target = NULL;
    view->call->target_spec = NULL;
    view->level = LEVEL_CONTAINERS;
    return view_begin(view);
}

int view_list_threads(struct view *view, const struct process *process)
{
    view->threads_of = process ? (struct process){.host_pid = process->host_pid,
                                                  .pid = process->pid,
                                                  .stat = process->stat}
                               : (struct process){0};
    view->level = LEVEL_THREADS;
    return view_begin(view);
}

void view_leave_threads(struct view *view)
{
    view->level = LEVEL_PROCESSES;
    VEC_FREE(&view->threads);
}
