#include "kernel/resources/pids.h"

int pids_read(const struct cgroup_chain *chain, struct pids_usage *pids, struct error *err)
{
    const struct cgroup *own = &chain->items[0];
    *pids = (struct pids_usage){.max = tightest_limit_read(chain, "pids.max", "pids.current")};
    AUTO_BUFFER struct buffer text = {0};
    int result = cgroup_read_controller_file(own, "pids", "pids.current", &text, err);
    if (result < 0)
        return result;
    pids->current = figure_parse(text.data);
    if (cgroup_read(own, "pids.events", &text, NULL) == 0)
        pids->refused = figure_find(buffer_text(&text), "max");
    return figure_is_known(pids->current) ? 0 : cgroup_fail_malformed(own, "pids.current", err);
}
