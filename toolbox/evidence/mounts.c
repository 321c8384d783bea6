#include "evidence/mounts.h"

#include "base/alloc.h"
#include "collect/files/mounts.h"
#include "evidence/gathering.h"

static void gather(struct gathering *gathering, void *into)
{
    struct mounts_evidence *evidence = into;
    struct error err;
    AUTO(mount_usage_list_free) struct mount_usage_list mounts = {0};
    if (gathering->end == AT_END &&
        target_measure_mounts(gathering->target, NULL, &mounts, &err) < 0)
        evidence->mounts_problem = xstrdup(err.message);
    else if (gathering->end == AT_END && !mount_holding_path(&mounts.table, "/"))
        evidence->mounts_problem = xstrdup("its process has changed its root, and the kernel does "
                                           "not list the mount that holds it");
    VEC_FOREACH (usage, &mounts) {
        if (usage->problem == -ESTALE)
            continue;
        VEC_PUSH(&evidence->mounts,
                 {.point = xstrdup(usage->mount->point),
                  .type = xstrdup(usage->mount->type),
                  .problem = usage->problem ? xstrdup(strerror(-usage->problem)) : NULL,
                  .device = figure_of(usage->mount->device),
                  .is_read_only = figure_of(usage->is_read_only),
                  .size_bytes = usage->size_bytes,
                  .used_bytes = usage->used_bytes,
                  .available_bytes = usage->available_bytes,
                  .inodes = usage->inodes,
                  .inodes_available = usage->inodes_available});
    }
}

DEFINE_EVIDENCE(mounts, .gather = gather, .is_at_both_ends = true, .is_inside_sandbox = true,
                .stored_within = "", .is_usable_in_part = true);
