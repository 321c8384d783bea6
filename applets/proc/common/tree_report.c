#include "applets/proc/common/tree_report.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "output/record.h"
#include "output/table.h"

enum {
    /* Deeper rows give their depth as a number, or a long chain would cost its length squared. */
    DRAWN_DEPTH_MAX = 32
};

enum {
    PSS = 5,
    SUBTREE_PSS = 7,
    SUBTREE_CPU = 8,
    PATH = 9,
};

static const struct column columns[] = {
    {.key = "state", .header = "S"},
    {"pid", "PID", .right = true},
    {.key = "ppid"},
    {.key = "host_pid"},
    {.key = "depth"},
    [PSS] = {"pss_bytes", "PSS", .right = true},
    {"cpu_pct", "CPU%", .right = true},
    [SUBTREE_PSS] = {"subtree_pss_bytes", "TREE-PSS", .right = true},
    [SUBTREE_CPU] = {"subtree_cpu_pct", "TREE-CPU%", .right = true},
    [PATH] = {.key = "path"},
    {.key = "command"},
    {.header = "COMMAND"},
    {0},
};

static void write_total(struct output *out, const struct process_sum *total,
                        struct tree_layout layout)
{
    struct value pss = layout.with_pss ? value_figure(process_sum_pss(total)) : NO_VALUE;
    struct value cpu = value_real(process_sum_cpu(total));
    size_t unread = layout.with_pss ? total->unknown_pss : 0;
    if (out->json) {
        record_begin_object(out, "total");
        record_field(out, "processes", value_uint(total->processes));
        record_field(out, "pss_bytes", pss);
        record_field(out, "cpu_pct", cpu);
        record_field(out, "partial", value_bool(unread > 0 || total->unknown_cpu > 0));
        record_end(out);
        return;
    }
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "Total: %zu process%s, PSS ", total->processes,
                  total->processes == 1 ? "" : "es");
    value_format(&line, "_bytes", pss);
    buffer_add_text(&line, ", CPU ");
    value_format(&line, "_pct", cpu);
    buffer_add_char(&line, '%');
    if (unread > 0 || total->unknown_cpu > 0)
        buffer_printf(&line, " (partial: %zu not measured)", MAX(unread, total->unknown_cpu));
    output_style(out, STYLE_BOLD);
    output_text(out, "%s", buffer_text(&line));
    output_style(out, STYLE_PLAIN);
    output_newline(out);
}

static void draw_branches(struct buffer *cell, const struct tree_node *node, bool *is_open)
{
    size_t drawn = MIN(node->depth, DRAWN_DEPTH_MAX);
    for (size_t level = 1; level < drawn; level++)
        buffer_add_text(cell, is_open[level] ? "| " : "  ");
    if (node->depth > DRAWN_DEPTH_MAX)
        buffer_printf(cell, "[%zu] ", node->depth);
    else if (node->depth > 0)
        buffer_add_text(cell, node->is_last ? "`-" : "|-");
    is_open[drawn] = !node->is_last;
}

void tree_report_write(struct output *out, const struct process_tree *tree, uint64_t interval_usec,
                       struct tree_layout layout)
{
    record_field(out, "interval_usec", value_uint(interval_usec));
    write_total(out, &tree->total, layout);

    struct column shown[ARRAY_LENGTH(columns)];
    memcpy(shown, columns, sizeof(columns));
    if (!layout.with_subtrees)
        shown[SUBTREE_PSS].header = shown[SUBTREE_CPU].header = NULL;
    if (!layout.with_pss)
        shown[PSS].header = shown[SUBTREE_PSS].header = NULL;
    struct table table;
    table_begin(&table, out, "processes", shown);
    table.never_cut = layout.never_cut;

    bool is_open[DRAWN_DEPTH_MAX + 1] = {0};
    AUTO_BUFFER struct buffer cell = {0};
    for (size_t i = 0; i < MIN(tree->count, layout.max_rows ?: SIZE_MAX); i++) {
        const struct tree_node *node = &tree->items[i];
        const struct process *process = node->process;
        const char *path = process->path && *process->path ? process->path : NULL;
        AUTO_FREE char *title = process_title(process);
        buffer_set_length(&cell, 0);
        draw_branches(&cell, node, is_open);
        buffer_add_text(&cell, layout.by_path && path ? path : title);
        table_add(&table,
                  (struct value[]){
                      value_text((char[]){process->stat.state, '\0'}),
                      value_int(process->pid),
                      value_int(process->ppid),
                      value_int(process->host_pid),
                      value_uint(node->depth),
                      layout.with_pss ? value_figure(process->pss_bytes) : NO_VALUE,
                      value_real(process->cpu_pct),
                      layout.with_pss ? value_figure(process_sum_pss(&node->subtree)) : NO_VALUE,
                      value_real(process_sum_cpu(&node->subtree)),
                      value_optional_text(path),
                      process->command ? value_text(title) : UNKNOWN_VALUE,
                      value_text(buffer_text(&cell)),
                  });
    }
    table_end(&table);
}
