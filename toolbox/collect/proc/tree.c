#include "collect/proc/tree.h"

#include <math.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define NO_PARENT SIZE_MAX

/* Indexed as the list is. */
struct link {
    struct tree_node node;
    size_t parent;
    size_t unsummed_children;
    size_t first_child; /* among the sorted links */
    size_t child_count;
};

struct sorting {
    const struct link *links;
    tree_order *order;
    const void *context;
};

static void add_sum(struct process_sum *sum, const struct process_sum *part)
{
    sum->processes += part->processes;
    sum->pss_bytes += part->pss_bytes;
    sum->cpu_pct += part->cpu_pct;
    sum->unknown_pss += part->unknown_pss;
    sum->unknown_cpu += part->unknown_cpu;
}

static struct process_sum sum_of(const struct process *process)
{
    bool has_cpu = !isnan(process->cpu_pct);
    return (struct process_sum){
        .processes = 1,
        .pss_bytes = figure_is_known(process->pss_bytes) ? process->pss_bytes.value : 0,
        .cpu_pct = has_cpu ? process->cpu_pct + fmax(process->reaped_cpu_pct, 0) : 0,
        .unknown_pss = !figure_is_known(process->pss_bytes),
        .unknown_cpu = !has_cpu,
    };
}

/* Reused numbers can link two processes that started in one tick into a loop; this opens it. */
static void break_loops(struct link *links, size_t count)
{
    AUTO_FREE size_t *walk_of = xcalloc(count + 1, sizeof(*walk_of));
    for (size_t start = 0; start < count; start++) {
        size_t at = start;
        for (; at != NO_PARENT && !walk_of[at]; at = links[at].parent)
            walk_of[at] = start + 1;
        if (at != NO_PARENT && walk_of[at] == start + 1)
            links[at].parent = NO_PARENT;
    }
}

static void link_parents(const struct process_list *list, struct link *links)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct process *process = &list->items[i];
        const struct process *parent = process_find(list, process->stat.ppid);
        /* A parent that is younger than its child is another process with a reused number. */
        bool is_true = parent && parent->stat.start_ticks <= process->stat.start_ticks;
        links[i].node = (struct tree_node){.process = process, .subtree = sum_of(process)};
        links[i].parent = is_true ? (size_t)(parent - list->items) : NO_PARENT;
    }
    break_loops(links, list->count);
    for (size_t i = 0; i < list->count; i++)
        if (links[i].parent != NO_PARENT)
            links[links[i].parent].unsummed_children++;
}

/* From each leaf upward, as far as every child has been summed. */
static void sum_subtrees(struct link *links, size_t count)
{
    for (size_t i = 0; i < count; i++)
        links[i].child_count = links[i].unsummed_children;
    for (size_t leaf = 0; leaf < count; leaf++) {
        if (links[leaf].child_count > 0)
            continue;
        for (size_t at = leaf; links[at].parent != NO_PARENT; at = links[at].parent) {
            struct link *parent = &links[links[at].parent];
            add_sum(&parent->node.subtree, &links[at].node.subtree);
            if (--parent->unsummed_children > 0)
                break;
        }
    }
}

static int compare_links(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    const struct link *a = &sorting->links[*(const size_t *)left];
    const struct link *b = &sorting->links[*(const size_t *)right];
    return COMPARE(a->parent, b->parent)
        ?: (sorting->order ? sorting->order(&a->node, &b->node, sorting->context) : 0)
        ?: COMPARE(a->node.process->pid, b->node.process->pid)
        ?: COMPARE(a->node.process->host_pid, b->node.process->host_pid);
}

void process_tree_build(const struct process_list *list, tree_order *order, const void *context,
                        struct process_tree *tree)
{
    process_tree_free(tree);
    size_t count = list->count;
    AUTO_FREE struct link *links = xcalloc(count + 1, sizeof(*links));
    AUTO_FREE size_t *sorted = xcalloc(count + 1, sizeof(*sorted));
    AUTO_FREE size_t *stack = xcalloc(count + 1, sizeof(*stack));
    link_parents(list, links);
    sum_subtrees(links, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = i;
    qsort_r(sorted, count, sizeof(*sorted), compare_links,
            &(struct sorting){links, order, context});

    size_t height = 0;
    for (size_t i = count; i-- > 0;) {
        struct link *link = &links[sorted[i]];
        link->node.is_last = i + 1 == count || links[sorted[i + 1]].parent != link->parent;
        if (link->parent == NO_PARENT)
            stack[height++] = sorted[i];
        else
            links[link->parent].first_child = i;
    }
    while (height > 0) {
        struct link *link = &links[stack[--height]];
        if (link->parent == NO_PARENT)
            add_sum(&tree->total, &link->node.subtree);
        else
            link->node.depth = links[link->parent].node.depth + 1;
        VEC_PUSH(tree, link->node);
        for (size_t i = link->child_count; i-- > 0;)
            stack[height++] = sorted[link->first_child + i];
    }
}

void process_tree_free(struct process_tree *tree)
{
    VEC_FREE(tree);
}

struct figure process_sum_pss(const struct process_sum *sum)
{
    return sum->processes && sum->unknown_pss == sum->processes ? UNKNOWN_FIGURE
                                                                : figure_of(sum->pss_bytes);
}

double process_sum_cpu(const struct process_sum *sum)
{
    return sum->processes && sum->unknown_cpu == sum->processes ? NAN : sum->cpu_pct;
}

int target_find_process(const struct target *target, pid_t pid, struct process *found,
                        struct error *err)
{
    AUTO_PROCESSES struct process_list list = {0};
    int result = processes_collect(target, PROCESS_STATUS | PROCESS_ZOMBIES, &list, err);
    if (result < 0)
        return result;
    VEC_FOREACH (process, &list) {
        if (process->pid == pid) {
            *found = *process;
            return 0;
        }
    }
    AUTO_BUFFER struct buffer problem = {0};
    if (processes_describe_problem(&list, &problem) < 0)
        return error_set(err, STATUS_CANNOT_MEASURE, "%s", buffer_text(&problem));
    const struct process *by_host_pid = process_find(&list, pid);
    if (by_host_pid)
        return error_set(err, STATUS_FAILED, "%d is a host PID; in %s that process is PID %d", pid,
                         target->container.name, by_host_pid->pid);
    return error_set(err, STATUS_FAILED, "%s has no process with PID %d; `ps` lists them",
                     target->container.name, pid);
}
