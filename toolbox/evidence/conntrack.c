#include "evidence/conntrack.h"

#include "base/alloc.h"
#include "collect/net/counters.h"
#include "evidence/gathering.h"
#include "evidence/sockets.h"

static void gather(struct gathering *gathering, void *into)
{
    struct conntrack_evidence *evidence = into;
    struct conntrack_use use = {0};
    if (target_read_conntrack(gathering->target, &use, NULL) == 0)
        evidence->tracks_connections = figure_of(use.is_loaded);
    evidence->conntrack_count = use.count;
    evidence->conntrack_max = use.max;
    evidence->host_conntrack_count = host_conntrack_count(gathering->target->host);
    if (use.is_loaded && !figure_is_known(evidence->host_conntrack_count))
        evidence->host_conntrack_problem =
            xstrdup("the host's table can be read only from the host's network namespace");
}

static const char *problem(const struct incident *incident, enum window_end end)
{
    const struct conntrack_evidence *tables = EVIDENCE_AT(incident, conntrack, end);
    bool is_unknown =
        !figure_is_known(tables->tracks_connections) ||
        (tables->tracks_connections.value &&
         !figure_is_known(figure_add(tables->conntrack_count, tables->conntrack_max)));
    /* Both take a visit to its network namespace, and the sockets say why that failed. */
    if (is_unknown)
        return EVIDENCE_AT(incident, sockets, end)->sockets_problem
                   ?: "nf_conntrack_count could not be read";
    return incident_sample(incident, end)->network.is_hosts.value ? NULL
                                                                  : tables->host_conntrack_problem;
}

DEFINE_EVIDENCE(conntrack, .gather = gather, .is_at_both_ends = true, .is_inside_sandbox = true,
                .stored_within = "network", .problem = problem, .is_usable_in_part = true);
