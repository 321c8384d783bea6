#include "applets/limits/top/frame.h"

#include "output/escape.h"

void frame_print_line(struct output *out, enum style style, const char *format, ...)
{
    AUTO_BUFFER struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    escape_vformat(&line, format, arguments);
    va_end(arguments);
    size_t length = text_fit(buffer_text(&line), line.length, output_width(out) ?: SIZE_MAX);
    output_style(out, style);
    output_text(out, "%.*s", (int)length, buffer_text(&line));
    output_style(out, STYLE_PLAIN);
    output_newline(out);
}

void frame_print_heading(const struct view *view, const struct ranking *ranking, const char *more)
{
    frame_print_line(view->call->out, STYLE_BOLD, "%s  over %s, by %s%s",
                     format_timestamp(view_time_usec(view)).text,
                     format_duration(view->survey.window_usec).text,
                     ranking_order_name(ranking->order).text, more);
}

static void print_recorded_note(const struct view *view)
{
    struct output *out = view->call->out;
    const struct recorded *run = &view->call->replayed->past.items[0]->run;
    struct figure age = figure_subtract(run->sample.monotonic_usec, run->processes_read_usec);
    if (!figure_is_known(age))
        output_text(out, "Its processes were not recorded.");
    else if (age.value < USEC_PER_SEC)
        output_text(out, "The busiest and largest of its processes:");
    else
        output_text(out, "The busiest and largest of its processes, %s earlier:",
                    format_duration(age.value / USEC_PER_SEC * USEC_PER_SEC).text);
}

size_t frame_print_container(const struct view *view)
{
    struct output *out = view->call->out;
    if (view->level == LEVEL_CONTAINERS)
        return 0;
    AUTO_RANKING struct ranking own = {0};
    ranking_build(&own, view, LEVEL_CONTAINERS, ranking_orders, "");
    ranking_write(out, &own, WHOLE_RANKING);
    if (view->call->replayed)
        print_recorded_note(view);
    else if (view->level == LEVEL_THREADS && view->threads_of.host_pid)
        output_text(out, "The threads of PID %d (%s):", view->threads_of.pid,
                    view->threads_of.stat.comm);
    output_newline(out);
    return own.count + 2;
}
