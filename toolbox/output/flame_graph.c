#include "output/flame_graph.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "output/escape.h"

enum {
    PAGE_WIDTH = 1200,
    MARGIN = 10,
    TOP = 44,
    ROW_HEIGHT = 17,
    FONT_SIZE = 12,
};

#define CHARACTER_WIDTH 7.3
#define NARROWEST_BOX 0.1

struct canvas {
    const struct flame_graph *graph;
    struct buffer *svg;
    uint64_t total;
    size_t height;
};

static int compare_stacks(const void *first, const void *second)
{
    const struct flame_stack *a = first, *b = second;
    int order = 0;
    for (size_t i = 0; i < MIN(a->depth, b->depth) && order == 0; i++)
        order = strcmp(a->frames[i], b->frames[i]);
    return order ?: COMPARE(a->depth, b->depth);
}

void flame_graph_sort(struct flame_graph *graph)
{
    if (graph->count > 1)
        qsort(graph->stacks, graph->count, sizeof(*graph->stacks), compare_stacks);
}

/* Adds at most so many columns of it, as text that no parser takes for markup. */
static void add_text(struct buffer *svg, const char *text, size_t columns)
{
    AUTO_BUFFER struct buffer safe = {0};
    escape_text(&safe, text, strlen(text));
    const char *next = buffer_text(&safe);
    bool is_cut = text_width(next, safe.length) > columns;
    const char *end = next + (is_cut ? text_fit(next, safe.length, columns - 2) : safe.length);
    for (; next < end; next++) {
        /* U+FFFE and U+FFFF are valid UTF-8, and not valid XML. */
        if (text_after(next, "\xef\xbf\xbe") || text_after(next, "\xef\xbf\xbf")) {
            buffer_add_char(svg, '?');
            next += 2;
        } else if (strchr("<>&\"'", *next)) {
            buffer_printf(svg, "&#%d;", *next);
        } else {
            buffer_add_char(svg, *next);
        }
    }
    buffer_add_text(svg, is_cut ? ".." : "");
}

/* The hue tells kernel from user code; the shade comes from the name, so a function keeps it. */
static struct short_text color_of(const struct canvas *canvas, const struct flame_stack *stack,
                                  size_t level)
{
    if (!stack || level < stack->user_start)
        return short_text_of("rgb(205,205,210)");
    uint32_t hash = 0;
    for (const char *c = stack->frames[level]; *c; c++)
        hash = (hash ^ (unsigned char)*c) * 16777619;
    unsigned shade = (hash >> 8) % 50;
    bool is_kernel = level >= stack->kernel_start;
    if (canvas->graph->unit == FLAME_PAGE_FAULTS)
        return is_kernel ? short_text_of("rgb(%u,215,110)", 165 + shade)
                         : short_text_of("rgb(%u,%u,130)", 90 + shade, 195 + shade / 2);
    if (canvas->graph->unit == FLAME_USEC_OFF_CPU)
        return is_kernel ? short_text_of("rgb(%u,%u,215)", 110 + shade, 190 + shade / 2)
                         : short_text_of("rgb(%u,%u,250)", 130 + shade, 150 + shade);
    return is_kernel ? short_text_of("rgb(240,%u,70)", 175 + shade)
                     : short_text_of("rgb(245,%u,%u)", 105 + shade, 80 + shade / 2);
}

static struct short_text amount_of(enum flame_unit unit, uint64_t weight)
{
    if (unit == FLAME_USEC_OFF_CPU)
        return format_duration(weight);
    return short_text_of("%" PRIu64 " %s%s", weight,
                         unit == FLAME_PAGE_FAULTS ? "page fault" : "sample",
                         weight == 1 ? "" : "s");
}

static double width_of(const struct canvas *canvas, uint64_t weight)
{
    return (double)weight / (double)canvas->total * (PAGE_WIDTH - 2 * MARGIN);
}

static void add_box(const struct canvas *canvas, const char *name, const char *color, size_t row,
                    uint64_t before, uint64_t weight)
{
    struct buffer *svg = canvas->svg;
    double x = MARGIN + width_of(canvas, before), width = width_of(canvas, weight);
    size_t y = canvas->height - MARGIN - (row + 1) * ROW_HEIGHT;
    buffer_add_text(svg, "<g><title>");
    add_text(svg, name, SIZE_MAX);
    buffer_printf(svg,
                  " (%s, %.2f%%)</title><rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" "
                  "rx=\"2\" fill=\"%s\"/>",
                  amount_of(canvas->graph->unit, weight).text,
                  100 * (double)weight / (double)canvas->total, x, y, width, ROW_HEIGHT - 1, color);
    size_t columns = (size_t)(MAX(width - 6, 0) / CHARACTER_WIDTH);
    if (columns >= 3) {
        buffer_printf(svg, "<text x=\"%.1f\" y=\"%zu\">", x + 3, y + FONT_SIZE);
        add_text(svg, name, columns);
        buffer_add_text(svg, "</text>");
    }
    buffer_add_text(svg, "</g>\n");
}

/* Draws one level of stacks that agree on all the levels beneath it, and then what is above. */
static void add_level(const struct canvas *canvas, const struct flame_stack *stack,
                      const struct flame_stack *end, size_t level, uint64_t before)
{
    for (; stack < end && stack->depth <= level; stack++)
        before += stack->weight;
    while (stack < end) {
        const struct flame_stack *first = stack;
        uint64_t weight = 0;
        for (; stack < end && text_equal(stack->frames[level], first->frames[level]); stack++)
            weight += stack->weight;
        if (width_of(canvas, weight) >= NARROWEST_BOX) {
            add_box(canvas, first->frames[level], color_of(canvas, first, level).text, level + 1,
                    before, weight);
            add_level(canvas, first, stack, level + 1, before);
        }
        before += weight;
    }
}

void flame_graph_render(const struct flame_graph *graph, struct buffer *svg)
{
    struct canvas canvas = {.graph = graph, .svg = svg};
    size_t depth = 0;
    for (size_t i = 0; i < graph->count; i++) {
        canvas.total += graph->stacks[i].weight;
        depth = MAX(depth, graph->stacks[i].depth);
    }
    canvas.height = TOP + (depth + 1) * ROW_HEIGHT + MARGIN;
    buffer_printf(svg,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
                  "viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"%d\">\n"
                  "<style>rect{stroke:#fff;stroke-width:.5}g:hover rect{stroke:#000}</style>\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                  "<text x=\"%d\" y=\"26\" font-size=\"16\" text-anchor=\"middle\">",
                  PAGE_WIDTH, canvas.height, PAGE_WIDTH, canvas.height, FONT_SIZE, PAGE_WIDTH / 2);
    add_text(svg, graph->title, SIZE_MAX);
    buffer_printf(svg, "%s</text>\n", canvas.total ? "" : ": no stacks");
    if (canvas.total > 0) {
        add_box(&canvas, "all", color_of(&canvas, NULL, 0).text, 0, 0, canvas.total);
        add_level(&canvas, graph->stacks, graph->stacks + graph->count, 0, 0);
    }
    buffer_add_text(svg, "</svg>\n");
}
