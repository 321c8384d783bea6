#include "applets/limits/top/ranking.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "output/record.h"
#include "output/screen.h"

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

static void print_heading(const struct view *view)
{
    struct output *out = view->call->out;
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%s  over %s, by %s", format_timestamp(realtime_usec()).text,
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
}

static size_t lines_left(size_t height, size_t taken)
{
    return height > taken ? height - taken : 0;
}

static int draw(const struct view *view)
{
    struct output *out = view->call->out;
    size_t height = view->is_live ? screen_begin_frame() : SIZE_MAX;
    record_begin_object(out, NULL);
    record_field(out, "time", value_text(format_timestamp(realtime_usec()).text));
    record_field(out, "interval_usec", value_uint(view->survey.window_usec));
    print_heading(view);
    /* The last line stays empty, since a newline there would scroll the first away. */
    ranking_write_containers(out, &view->survey, view->order, lines_left(height, 3));
    if (view->call->target) {
        output_newline(out);
        ranking_write_processes(out, &view->survey.items->window.after, &view->processes,
                                view->order, lines_left(height, 6));
    }
    record_end(out);
    return output_flush(out, view->call->err);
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
        for (const struct ranking_order *order = ranking_orders; order->name; order++)
            if (order->key == event && order_applies(view, order))
                view->order = order;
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

static int run(struct invocation *call)
{
    AUTO(view_close)
    struct view view = {.call = call, .delay_usec = USEC_PER_SEC, .samples = UINT64_MAX};
    int result = parse_order(&view)
        ?: argument_window(call, "--delay", option_value(call, 'd'), &view.delay_usec)
        ?: argument_number(call, "--samples", option_value(call, 'n'), 1, UINT32_MAX, &view.samples)
        ?: survey_begin(call, SHOWN_PARTS | (call->target ? SAMPLE_CPU_SETTINGS : 0), &view.survey);
    /* With -n the last sample must stay in view, which it would not on the alternate screen. */
    view.is_live =
        screen_is_available(call->out) && !option_given(call, 'b') && !option_given(call, 'n');
    if (result == 0 && view.is_live)
        result = screen_open(call->out, call->err);
    return result ?: watch(&view) ?: survey_status(call, &view.survey, STATUS_OK);
}

DEFINE_APPLET(top) = {
    .name = "top",
    .group = GROUP_LIMITS,
    .summary = "a live ranking of all containers, or of one container's processes",
    .description = "The first sample covers 0.3 s. On a terminal, the keys in the heading sort and "
                   "q quits; piped, or with -b or -n, it prints one sample after another.",
    .examples = EXAMPLES({"top", "which container is busiest"},
                         {"top --order throttle -n 1", "one sample, the most throttled first"},
                         {"api top", "api's processes against its limits"}),
    .options =
        (const struct option_spec[]){
            {'o', "order", "BY",
             "cpu (the default), throttle, mem, io, net, pids, pressure or name"},
            {'n', "samples", "SAMPLES", "stop after this many"},
            {'d', "delay", "SECONDS", "between samples (1)"},
            {'b', "batch", NULL, "print samples even on a terminal"},
            {0},
        },
    .columns = container_ranking_columns,
    .flags = APPLET_COVERS_ALL | APPLET_MEASURES_SANDBOX,
    .uses = INSPECT_CAPABILITIES,
    .run = run,
};
