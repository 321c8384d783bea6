#include "evidence/files.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "evidence/gathering.h"

static void gather(struct gathering *gathering, void *into)
{
    struct files_evidence *evidence = into;
    if (gathering->end != AT_END)
        return;
    const char *problem;
    const struct descriptor_list *files = gathering_descriptors(gathering, &problem);
    evidence->files_problem = copy_of(problem);
    VEC_FOREACH (file, files) {
        if (S_ISSOCK(file->mode) || file->fd < 0)
            continue;
        struct file_facts *facts = VEC_ADD(&evidence->files);
        facts->name = xstrdup(file->name);
        facts->pid = figure_of_pid(file->process->pid);
        facts->fd = figure_of((uint64_t)file->fd);
        if (!file->has_stat)
            continue;
        facts->device = figure_of(file->device);
        facts->inode = figure_of(file->inode);
        facts->allocated_bytes = figure_of(file->allocated_bytes);
        facts->is_deleted = figure_of(descriptor_is_deleted_file(file));
    }
}

DEFINE_EVIDENCE(files, .gather = gather, .is_at_both_ends = true, .is_inside_sandbox = true,
                .stored_within = "", .is_usable_in_part = true);
