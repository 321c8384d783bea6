#include "base/alloc.h"
#include "kernel/resources/pids.h"
#include "sample/sampler.h"
#include "sample/sources.h"

void sampler_read_pids(const struct sampler *sampler, struct pids_sample *pids)
{
    const struct cgroup_chain *chain = &sampler->pids.levels;
    const struct cgroup *own = sampled_cgroup(&sampler->pids, &pids->problem);
    if (!own)
        return;
    struct error err;
    note_problem(&pids->problem,
                 sources_read(pids_sample_fields(), sampler->parts, own, "pids", pids, &err), &err);
    if (!(sampler->parts & SAMPLE_PIDS_LIMITS))
        return;
    /* An ancestor's limit binds it even if its own controller is off. */
    struct tightest_limit smallest = tightest_limit_read(chain, "pids.max", "pids.current");
    struct tightest_limit nearest = pids_nearest_limit(chain, smallest);
    pids->tightest = tightest_copy(smallest);
    pids->smallest_limit = smallest.limit;
    pids->limit = nearest.limit;
    pids->limited_by = copy_of(nearest.set_by);
    pids->used_at_limit = nearest.used;
    pids->refused = pids_refused(chain);
}
