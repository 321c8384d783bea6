#include "applets/limits/top/ranking.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "output/record.h"
#include "output/screen.h"
#include "store/replay.h"

#define FIRST_WINDOW_USEC (300 * USEC_PER_MSEC)

static const unsigned SHOWN_PARTS = SAMPLE_THROTTLING | SAMPLE_CPU_TIME | SAMPLE_MEMORY |
                                    SAMPLE_IO | SAMPLE_PIDS | SAMPLE_PRESSURE | SAMPLE_TRAFFIC;

struct view {
    struct invocation *call;
    const struct ranking_order *order;
    uint64_t delay_usec;
    uint64_t samples;
    bool is_live;
    struct survey survey;
    struct process_list processes;
    struct error refused_step; /* in the past: why the last key changed nothing */
};

static void view_close(struct view *view)
{
    screen_close();
    survey_close(&view->survey);
    process_list_free(&view->processes);
}

static bool order_applies(const struct view *view, const struct ranking_order *order)
{
    return !view->call->target || order->of_processes;
}

static int parse_order(struct view *view)
{
    const char *name = option_value(view->call, 'o') ?: ranking_orders[0].name;
    AUTO_BUFFER struct buffer names = {0};
    for (const struct ranking_order *order = ranking_orders; order->name; order++) {
        if (!order_applies(view, order))
            continue;
        /* "memory" and "throttling" will do too. */
        if (strlen(name) >= 2 && strncmp(name, order->name, MIN(strlen(order->name), 7)) == 0) {
            view->order = order;
            return 0;
        }
        buffer_join(&names, ", ", order->name);
    }
    return usage_error(view->call, "--order takes one of %s, not '%s'", buffer_text(&names), name);
}

static int read_processes(struct view *view)
{
    const struct target *target = view->call->target;
    if (!target)
        return 0;
    struct process_list now = {0};
    int result = processes_collect(target, PROCESS_STATUS | PROCESS_COMMAND, &now, view->call->err);
    processes_compare_cpu(&view->processes, &now);
    process_list_free(&view->processes);
    view->processes = now;
    return result;
}

/* They are the busiest and the largest, which were read up to a minute earlier. */
static void take_recorded(struct view *view)
{
    survey_take_past(view->call, &view->survey);
    process_list_free(&view->processes);
    if (!view->call->target)
        return;
    VEC_FOREACH (recorded, &view->call->replayed->past.items[0]->run.processes) {
        struct process *process = VEC_ADD(&view->processes);
        process->pid = (pid_t)recorded->pid.value;
        process->host_pid = process->live_tid = (pid_t)recorded->host_pid.value;
        process->stat.state = *(recorded->state ?: "?");
        process->stat.threads = (int)recorded->threads.value;
        process->rss_bytes = recorded->rss_bytes;
        process->cpu_pct = figure_to_double(recorded->cpu_permille) / 10;
        process->command = copy_of(recorded->comm);
    }
}

static uint64_t shown_time(const struct view *view)
{
    return view->call->replayed ? view->call->replayed->past.time_usec : realtime_usec();
}

static void print_process_note(const struct view *view)
{
    const struct recorded *run = &view->call->replayed->past.items[0]->run;
    struct figure age = figure_subtract(run->sample.monotonic_usec, run->processes_read_usec);
    if (!figure_is_known(age))
        output_text(view->call->out, "Its processes were not recorded.");
    else if (age.value < USEC_PER_SEC)
        output_text(view->call->out, "The busiest and largest of its processes:");
    else
        output_text(view->call->out, "The busiest and largest of its processes, %s earlier:",
                    format_duration(age.value / USEC_PER_SEC * USEC_PER_SEC).text);
}

static void print_heading(const struct view *view)
{
    struct output *out = view->call->out;
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%s  over %s, by %s", format_timestamp(shown_time(view)).text,
                  format_duration(view->survey.window_usec).text, view->order->name);
    if (view->is_live) {
        buffer_add_text(&line, "  q:quit");
        for (const struct ranking_order *order = ranking_orders; order->name; order++)
            if (order_applies(view, order))
                buffer_printf(&line, " %c:%s", order->key, order->name);
        buffer_set_length(&line, MIN(line.length, output_width(out) ?: line.length));
    }
    output_style(out, STYLE_BOLD);
    output_text(out, "%s", buffer_text(&line));
    output_style(out, STYLE_PLAIN);
    output_newline(out);
    if (view->is_live && view->call->replayed)
        output_line(
            out, "%.*s", (int)(output_width(out) ?: 80),
            view->refused_step.status
                ? view->refused_step.message
                : "Back and forward:  left, right: one sample   [ ]: a minute   { }: an hour");
}

static size_t lines_left(size_t height, size_t taken)
{
    return height > taken ? height - taken : 0;
}

static int draw(const struct view *view)
{
    struct output *out = view->call->out;
    size_t height =
        view->is_live ? screen_begin_frame() - (view->call->replayed != NULL) : SIZE_MAX;
    record_begin_object(out, NULL);
    record_field(out, "time", value_text(format_timestamp(shown_time(view)).text));
    if (view->call->replayed)
        record_field(out, "recorded_at",
                     value_text(format_precise_timestamp(shown_time(view)).text));
    record_field(out, "interval_usec", value_uint(view->survey.window_usec));
    print_heading(view);
    /* The last line stays empty, since a newline there would scroll the first away. */
    ranking_write_containers(out, &view->survey, view->order, lines_left(height, 3));
    if (view->call->target) {
        if (view->call->replayed)
            print_process_note(view);
        output_newline(out);
        ranking_write_processes(out, &view->survey.items->window.after, &view->processes,
                                view->order, lines_left(height, 6));
    }
    record_end(out);
    return output_flush(out, view->call->err);
}

static void order_by_key(struct view *view, int key)
{
    for (const struct ranking_order *order = ranking_orders; order->name; order++)
        if (order->key == key && order_applies(view, order))
            view->order = order;
}

/* Returns false if the user has had enough. */
static bool wait_on_screen(struct view *view, uint64_t window_usec)
{
    for (;;) {
        int event = screen_wait(view->survey.read_at_usec + window_usec);
        if (event == SCREEN_DEADLINE)
            return true;
        if (event == SCREEN_QUIT || event == 'q')
            return false;
        order_by_key(view, event);
        if (view->survey.window_usec && draw(view) < 0)
            return false;
    }
}

static int watch(struct view *view)
{
    int result = read_processes(view);
    for (uint64_t sample = 0; result == 0 && sample < view->samples; sample++) {
        uint64_t window = sample == 0 ? MIN(view->delay_usec, FIRST_WINDOW_USEC) : view->delay_usec;
        if (sample > 0 && roster_refresh_if_due(&view->survey.roster))
            survey_follow_roster(&view->survey);
        if (view->is_live && !wait_on_screen(view, window))
            break;
        result = survey_advance(view->call, &view->survey, view->is_live ? 0 : window);
        if (interrupted())
            break;
        if (sample > 0 && !view->is_live)
            output_newline(view->call->out);
        result = result ?: read_processes(view) ?: draw(view);
    }
    return result;
}

/* Goes to the nearest round that is at least that far away, and so across a gap. */
static int step(struct view *view, bool goes_back, uint64_t distance_usec)
{
    struct invocation *call = view->call;
    const struct recording *recording = &call->replayed->recording;
    uint64_t now = shown_time(view),
             reach = distance_usec - MIN(distance_usec, call->replayed->past.interval_usec / 2);
    uint64_t time =
        past_next_round(recording, goes_back ? now - MIN(now - 1, reach) : now + reach, goes_back)
            ?: past_next_round(recording, goes_back ? 0 : UINT64_MAX, !goes_back);
    if (!time || time == now)
        return error_set(call->err, STATUS_CANNOT_MEASURE, "the recording %s at %s",
                         goes_back ? "begins" : "ends", format_moment(now).text);
    int result = invocation_load_past(call, time, view->delay_usec);
    if (result == 0)
        take_recorded(view);
    return result;
}

static int browse(struct view *view)
{
    static const struct {
        int back, forward;
        uint64_t seconds;
    } steps[] = {{SCREEN_LEFT, SCREEN_RIGHT, 0}, {',', '.', 0}, {'[', ']', 60}, {'{', '}', 3600}};
    for (int key = SCREEN_REDRAW; key != SCREEN_QUIT && key != 'q';
         key = screen_wait(NO_DEADLINE)) {
        order_by_key(view, key);
        view->refused_step.status = STATUS_OK;
        for (size_t i = 0; i < ARRAY_LENGTH(steps); i++)
            if ((key == steps[i].back || key == steps[i].forward) &&
                step(view, key == steps[i].back, steps[i].seconds * USEC_PER_SEC) < 0)
                view->refused_step = *view->call->err;
        int result = draw(view);
        if (result < 0)
            return result;
    }
    return 0;
}

static int replay(struct view *view)
{
    struct invocation *call = view->call;
    int result = invocation_load_past(call, call->replayed->at_usec, view->delay_usec);
    if (result < 0)
        return result;
    take_recorded(view);
    if (view->is_live)
        return browse(view);
    uint64_t samples = option_given(call, 'n') ? view->samples : 1;
    for (result = draw(view); result == 0 && --samples > 0;) {
        output_newline(call->out);
        result = step(view, false, view->delay_usec) ?: draw(view);
    }
    return result;
}

static int run(struct invocation *call)
{
    AUTO(view_close)
    struct view view = {.call = call, .delay_usec = USEC_PER_SEC, .samples = UINT64_MAX};
    if (call->replayed)
        view.delay_usec = SHORTEST_PAST_WINDOW;
    int result = parse_order(&view)
        ?: argument_window(call, "--delay", option_value(call, 'd'), &view.delay_usec)
        ?: argument_number(call, "--samples", option_value(call, 'n'), 1, UINT32_MAX, &view.samples)
        ?: survey_begin(call, SHOWN_PARTS | (call->target ? SAMPLE_CPU_SETTINGS : 0), &view.survey);
    /* With -n the last sample must stay in view, which it would not on the alternate screen. */
    view.is_live =
        screen_is_available(call->out) && !option_given(call, 'b') && !option_given(call, 'n');
    if (result == 0 && view.is_live)
        result = screen_open(call->out, call->err);
    return result ?: (call->replayed ? replay(&view) : watch(&view)) ?: survey_status(call, &view.survey, STATUS_OK);
}

DEFINE_APPLET(top) = {
    .name = "top",
    .group = GROUP_LIMITS,
    .summary = "a live ranking of all containers, or of one container's processes",
    .description = "The first sample covers 0.3 s. On a terminal, the keys in the heading sort and "
                   "q quits; piped, or with -b or -n, it prints one sample after another.",
    .examples = EXAMPLES({"top", "which container is busiest"},
                         {"top --order throttle -n 1", "one sample, the most throttled first"},
                         {"top --at 03:12", "that moment; the arrow keys step back and forward"},
                         {"api top", "api's processes against its limits"}),
    .options =
        (const struct option_spec[]){
            {'o', "order", "BY",
             "cpu (the default), throttle, mem, io, net, pids, pressure or name"},
            {'n', "samples", "SAMPLES", "stop after this many"},
            {'d', "delay", "SECONDS", "between samples (1)"},
            {'b', "batch", NULL, "print samples even on a terminal"},
            AT_OPTION,
            DIR_OPTION,
            {0},
        },
    .columns = container_ranking_columns,
    .flags = APPLET_COVERS_ALL | APPLET_MEASURES_SANDBOX | APPLET_READS_RECORDING,
    .uses = INSPECT_CAPABILITIES,
    .run = run,
};
