#include "output/flame_graph.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "base/vec.h"
#include "output/escape.h"

enum {
    PAGE_WIDTH = 1200,
    MARGIN = 10,
    TOP = 84, /* the heading, and room for the script's controls */
    ROW_HEIGHT = 17,
    FONT_SIZE = 12,
};

#define CHARACTER_WIDTH 7.3
#define NARROWEST_BOX 0.1

__asm__(".pushsection .rodata\n"
        ".globl flame_graph_script\n"
        ".hidden flame_graph_script\n"
        "flame_graph_script:\n"
        ".incbin \"toolbox/output/flame_graph.js\"\n"
        ".byte 0\n"
        ".popsection");
extern const char flame_graph_script[] __attribute__((visibility("hidden")));

struct box {
    const struct flame_stack *stack; /* the first that runs through it; NULL for the root */
    size_t row;                      /* from the root, which is 0 */
    uint64_t before, weight;
    uint64_t omitted; /* the weight of its callees that are too narrow to draw */
};

struct canvas {
    const struct flame_graph *graph;
    uint64_t total;
    size_t row_count;
    VEC_OF(struct box); /* each before its callees */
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
    escape_markup(svg, next, is_cut ? text_fit(next, safe.length, columns - 2) : safe.length);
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

static size_t height_of(const struct canvas *canvas)
{
    return TOP + canvas->row_count * ROW_HEIGHT + MARGIN;
}

static double width_of(const struct canvas *canvas, uint64_t weight)
{
    return (double)weight / (double)canvas->total * (PAGE_WIDTH - 2 * MARGIN);
}

/* The script reads the data attributes, which are numbers, and the name in the title. */
static void draw_box(const struct canvas *canvas, const struct box *box, struct buffer *svg)
{
    const char *name = box->stack ? box->stack->frames[box->row - 1] : "all";
    double x = MARGIN + width_of(canvas, box->before), width = width_of(canvas, box->weight);
    size_t y = height_of(canvas) - MARGIN - (box->row + 1) * ROW_HEIGHT;
    buffer_printf(svg, "<g data-start=\"%" PRIu64 "\" data-weight=\"%" PRIu64 "\"", box->before,
                  box->weight);
    if (box->omitted)
        buffer_printf(svg, " data-omitted=\"%" PRIu64 "\"", box->omitted);
    buffer_add_text(svg, "><title>");
    add_text(svg, name, SIZE_MAX);
    buffer_printf(svg,
                  " (%s, %.2f%%)</title><rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" "
                  "rx=\"2\" fill=\"%s\"/>",
                  amount_of(canvas->graph->unit, box->weight).text,
                  100 * (double)box->weight / (double)canvas->total, x, y, width, ROW_HEIGHT - 1,
                  color_of(canvas, box->stack, box->row - 1).text);
    size_t columns = (size_t)(MAX(width - 6, 0) / CHARACTER_WIDTH);
    if (columns >= 3) {
        buffer_printf(svg, "<text x=\"%.1f\" y=\"%zu\">", x + 3, y + FONT_SIZE);
        add_text(svg, name, columns);
        buffer_add_text(svg, "</text>");
    }
    buffer_add_text(svg, "</g>\n");
}

/* Adds a box for the stacks that run through it, and then the boxes above it. */
static void lay_out(struct canvas *canvas, struct box box, const struct flame_stack *stack,
                    const struct flame_stack *end)
{
    size_t index = canvas->count, level = box.row;
    uint64_t before = box.before;
    VEC_PUSH(canvas, box);
    canvas->row_count = MAX(canvas->row_count, box.row + 1);
    for (; stack < end && stack->depth <= level; stack++)
        before += stack->weight;
    while (stack < end) {
        struct box callee = {.stack = stack, .row = box.row + 1, .before = before};
        for (; stack < end && text_equal(stack->frames[level], callee.stack->frames[level]);
             stack++)
            callee.weight += stack->weight;
        if (width_of(canvas, callee.weight) >= NARROWEST_BOX)
            lay_out(canvas, callee, callee.stack, stack);
        else
            canvas->items[index].omitted += callee.weight;
        before += callee.weight;
    }
}

void flame_graph_render(const struct flame_graph *graph, struct buffer *svg)
{
    struct canvas canvas = {.graph = graph};
    for (size_t i = 0; i < graph->count; i++)
        canvas.total += graph->stacks[i].weight;
    if (canvas.total > 0)
        lay_out(&canvas, (struct box){.weight = canvas.total}, graph->stacks,
                graph->stacks + graph->count);
    size_t height = height_of(&canvas);
    buffer_add_text(svg, graph->nonce ? "<svg class=\"flame\" "
                                      : "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                                        "<svg xmlns=\"http://www.w3.org/2000/svg\" ");
    buffer_printf(svg,
                  "width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d %zu\" font-family=\"monospace\" "
                  "font-size=\"%d\">\n",
                  PAGE_WIDTH, height, PAGE_WIDTH, height, FONT_SIZE);
    if (!graph->nonce)
        buffer_add_text(
            svg, "<style>rect{stroke:#fff;stroke-width:.5}[data-start]:hover rect{stroke:#000}"
                 "</style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
    buffer_printf(svg,
                  "<text %sclass=\"heading\" x=\"%d\" y=\"24\" font-size=\"16\" "
                  "text-anchor=\"middle\">",
                  graph->nonce ? "" : "id=\"heading\" ", PAGE_WIDTH / 2);
    add_text(svg, graph->title, SIZE_MAX);
    buffer_printf(svg, "%s</text>\n", canvas.total ? "" : ": no stacks");
    VEC_FOREACH (box, &canvas)
        draw_box(&canvas, box, svg);
    buffer_add_text(svg, "<script");
    if (graph->nonce)
        buffer_printf(svg, " nonce=\"%s\"", graph->nonce);
    buffer_printf(svg, "><![CDATA[\n%s]]></script>\n</svg>\n", flame_graph_script);
    VEC_FREE(&canvas);
}
