#include "evidence/files.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "evidence/gathering.h"

static struct file_facts facts_of(const struct descriptor *file)
{
    struct file_facts facts = {.name = xstrdup(file->name),
                               .pid = figure_of_pid(file->process->pid),
                               .fd = file->fd < 0 ? UNKNOWN_FIGURE : figure_of((uint64_t)file->fd)};
    if (!file->has_stat)
        return facts;
    facts.device = figure_of(file->device);
    facts.inode = figure_of(file->inode);
    facts.allocated_bytes = figure_of(file->allocated_bytes);
    facts.is_deleted = figure_of(descriptor_is_deleted_file(file));
    return facts;
}

static void gather_mappings(struct gathering *gathering, struct files_evidence *evidence)
{
    const char *problem;
    const struct process_list *processes = gathering_processes(gathering, &problem);
    AUTO(descriptor_list_free) struct descriptor_list files = {0};
    struct error err;
    if (descriptors_collect_deleted_mappings(gathering->target, processes, &files, &err) < 0)
        evidence->mappings_problem = xstrdup(err.message);
    else if (files.unread)
        evidence->mappings_problem =
            xasprintf("cannot read /proc/%d/maps: %s", files.unread->host_pid,
                      errno_describe(files.unread_reason));
    VEC_FOREACH (file, &files)
        VEC_PUSH(&evidence->deleted_mappings, facts_of(file));
}

static void gather(struct gathering *gathering, void *into)
{
    struct files_evidence *evidence = into;
    if (gathering->end != AT_END)
        return;
    const char *problem;
    const struct descriptor_list *files = gathering_descriptors(gathering, &problem);
    evidence->files_problem = copy_of(problem);
    VEC_FOREACH (file, files)
        if (!S_ISSOCK(file->mode) && file->fd >= 0)
            VEC_PUSH(&evidence->files, facts_of(file));
    gather_mappings(gathering, evidence);
}

DEFINE_EVIDENCE(files, .gather = gather, .is_at_both_ends = true, .is_inside_sandbox = true,
                .stored_within = "", .is_usable_in_part = true);
