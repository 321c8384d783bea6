#include "applets/diagnose/timeline/draw.h"

#include "applets/diagnose/common/charts.h"
#include "applets/diagnose/common/time_axis.h"
#include "base/alloc.h"

enum {
    SCALE_WIDTH = 9, /* "1.5GiB/s" and "1023KiB/s" */
    MARGIN = SCALE_WIDTH + 1,
    COLUMNS_MIN = 10,
    COLUMNS_PER_TICK = 11,
    LEVELS = 8, /* in one character */
    NAME_WIDTH_MAX = 24,
};

struct glyphs {
    const char *levels[LEVELS];
    const char *limit;
};

static const struct glyphs BLOCKS = {{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, "-"};
static const struct glyphs ASCII = {{".", ".", ":", ":", "+", "+", "#", "#"}, "-"};
static const char *const ZERO = "_";
static const char *const STATE_GLYPHS[CELL_KNOWN] = {
    [CELL_STOPPED] = "x", [CELL_UNKNOWN] = "?", [CELL_GAP] = "/"};
static const enum style SEVERITY_STYLES[] = {STYLE_BAD, STYLE_WARNING, STYLE_ACCENT};

struct drawing {
    struct output *out;
    const struct history *history;
    const struct glyphs *glyphs;
    struct charts charts;
    enum style style;
    size_t spaces; /* held back, so that no line ends in them */
    bool has_limit;
};

static void put(struct drawing *drawing, enum style style, const char *text)
{
    if (!text) {
        drawing->spaces++;
        return;
    }
    if (style != drawing->style && drawing->style != STYLE_PLAIN)
        output_style(drawing->out, STYLE_PLAIN);
    if (style != drawing->style && style != STYLE_PLAIN)
        output_style(drawing->out, style);
    output_text(drawing->out, "%*s%s", (int)drawing->spaces, "", text);
    drawing->style = style;
    drawing->spaces = 0;
}

static void end_line(struct drawing *drawing)
{
    drawing->spaces = 0;
    put(drawing, STYLE_PLAIN, "");
    output_newline(drawing->out);
}

/* Row 0 is the lowest. */
static void put_cell(struct drawing *drawing, const struct cell *cell, double top, size_t rows,
                     size_t row)
{
    if (cell->state != CELL_KNOWN)
        return put(drawing, STYLE_DIM,
                   row == 0 || cell->state == CELL_GAP ? STATE_GLYPHS[cell->state] : NULL);
    double steps = (double)(rows * LEVELS);
    double level = cell->value > 0 ? fmax(round(cell->value / top * steps), 1) : 0;
    double in_row = fmin(level - (double)(row * LEVELS), LEVELS);
    if (in_row > 0)
        return put(drawing, cell->value >= 0.9 * cell->limit ? STYLE_WARNING : STYLE_PLAIN,
                   drawing->glyphs->levels[(size_t)in_row - 1]);
    if (row == 0)
        return put(drawing, STYLE_PLAIN, ZERO);
    bool is_at_limit = ceil(cell->limit / top * (double)rows) == (double)row + 1;
    drawing->has_limit |= is_at_limit;
    put(drawing, STYLE_BAD, is_at_limit ? drawing->glyphs->limit : NULL);
}

static void draw_series(struct drawing *drawing, const struct chart *chart,
                        const struct series *series)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s%s%s", chart->title, series->name ? " " : "", series->name ?: "");
    put(drawing, STYLE_BOLD, text.data);
    buffer_set_length(&text, 0);
    buffer_add_text(&text, ": ");
    series_describe(&drawing->charts, chart, series, &text);
    put(drawing, STYLE_PLAIN, text.data);
    end_line(drawing);
    size_t rows = series->peak > 0 ? chart->rows : 1;
    for (size_t row = rows; row-- > 0;) {
        struct short_text scale = {""};
        if (row == rows - 1 && !isnan(series->peak))
            scale = format_amount(chart->unit, series->top);
        put(drawing, STYLE_DIM, short_text_of("%*.20s|", SCALE_WIDTH, scale.text).text);
        for (size_t i = 0; i < drawing->charts.columns; i++)
            put_cell(drawing, &series->cells[i], series->top, rows, row);
        end_line(drawing);
    }
}

static void draw_marks(struct drawing *drawing)
{
    const struct charts *charts = &drawing->charts;
    AUTO_FREE const struct recorded_event **marked = events_by_column(
        &drawing->history->events, charts->since_usec, charts->until_usec, charts->columns);
    put(drawing, STYLE_DIM, short_text_of("%*s ", SCALE_WIDTH, "events").text);
    for (size_t i = 0; i < charts->columns; i++) {
        struct event_mark mark = marked[i] ? event_mark_of(marked[i]) : (struct event_mark){0};
        put(drawing, SEVERITY_STYLES[mark.severity], marked[i] ? (char[]){mark.letter, 0} : NULL);
    }
    end_line(drawing);
}

/* Each label is centred on its tick, as far as the line's end allows. */
static void draw_axis(struct drawing *drawing)
{
    const struct charts *charts = &drawing->charts;
    struct ticks ticks = {0};
    ticks_choose(charts->since_usec, charts->until_usec, MAX(charts->columns / COLUMNS_PER_TICK, 1),
                 &ticks);
    AUTO_BUFFER struct buffer rule = {0};
    AUTO_BUFFER struct buffer labels = {0};
    buffer_repeat(&rule, ' ', MARGIN);
    buffer_repeat(&rule, '-', charts->columns);
    VEC_FOREACH (tick, &ticks) {
        size_t at = MARGIN + charts_column_at(charts, tick->time_usec);
        size_t length = strlen(tick->label.text);
        size_t start = MIN(at - length / 2, rule.length - length);
        if (start <= labels.length)
            continue;
        rule.data[at] = '+';
        buffer_repeat(&labels, ' ', start - labels.length);
        buffer_add_text(&labels, tick->label.text);
    }
    put(drawing, STYLE_DIM, rule.data);
    end_line(drawing);
    output_line(drawing->out, "%s", buffer_text(&labels));
    VEC_FREE(&ticks);
}

static void draw_legend(struct drawing *drawing)
{
    const struct charts *charts = &drawing->charts;
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s zero", ZERO);
    if (drawing->has_limit)
        buffer_printf(&text, "   %s limit", drawing->glyphs->limit);
    for (enum cell_state state = CELL_STOPPED; state < CELL_KNOWN; state++)
        if (charts->has_state[state])
            buffer_printf(&text, "   %s %s", STATE_GLYPHS[state], cell_state_name(state));
    put(drawing, STYLE_DIM, text.data);
    end_line(drawing);
    buffer_set_length(&text, 0);
    buffer_printf(
        &text, "Each column shows the maximum of %s.",
        format_duration((charts->until_usec - charts->since_usec) / charts->columns).text);
    put(drawing, STYLE_DIM, text.data);
    end_line(drawing);
}

static void list_events(struct drawing *drawing)
{
    const struct history *history = drawing->history;
    size_t name_width = 0;
    VEC_FOREACH (event, &history->events)
        name_width = MAX(name_width, MIN(strlen(event->of.name ?: "-"), NAME_WIDTH_MAX));
    if (history->events.count == 0)
        output_line(drawing->out, "No events.");
    VEC_FOREACH (event, &history->events) {
        struct event_mark mark = event_mark_of(event);
        output_text(
            drawing->out, "%s  ",
            format_within(history->since_usec, history->until_usec, event->time_usec.value).text);
        put(drawing, SEVERITY_STYLES[mark.severity], (char[]){mark.letter, 0});
        put(drawing, STYLE_PLAIN, "  ");
        if (history->of.is_host.value) {
            output_padded(drawing->out, -(int)name_width, event->of.name ?: "-");
            output_text(drawing->out, "  ");
        }
        output_line(drawing->out, "%s", event->summary ?: event->kind ?: "?");
    }
}

void draw_timeline(struct output *out, const struct history *history, size_t width, bool is_ascii)
{
    struct drawing drawing = {
        .out = out, .history = history, .glyphs = is_ascii ? &ASCII : &BLOCKS};
    struct charts *charts = &drawing.charts;
    charts_make(history, MAX(width, MARGIN + COLUMNS_MIN) - MARGIN, charts);
    put(&drawing, STYLE_BOLD, history->of.is_host.value ? "The host" : history->of.name ?: "?");
    put(&drawing, STYLE_PLAIN, ", ");
    output_line(out, "%s to %s %s", format_local(charts->since_usec).text,
                format_within(charts->since_usec, charts->until_usec, charts->until_usec).text,
                format_zone(charts->until_usec).text);
    output_newline(out);
    VEC_FOREACH (chart, charts)
        for (size_t s = 0; s < chart->series_count; s++)
            draw_series(&drawing, chart, &chart->series[s]);
    if (history->events.count > 0)
        draw_marks(&drawing);
    draw_axis(&drawing);
    draw_legend(&drawing);
    output_newline(out);
    list_events(&drawing);
    charts_free(charts);
}
