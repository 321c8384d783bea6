/* Findings whose cause no test may bring about on a real machine. */
#include "unit.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "diagnose/diagnosis.h"

static void diagnose_conntrack(struct figure hosts, struct diagnosis *diagnosis)
{
    static char name[] = "api";
    struct snapshot snapshot = {.monotonic_usec = figure_of(1),
                                .network = {.is_hosts = figure_of(false),
                                            .tracks_connections = figure_of(true),
                                            .conntrack_count = figure_of(0),
                                            .conntrack_max = figure_of(1000),
                                            .host_conntrack_count = hosts}};
    static char problem[] = "not read";
    snapshot.network.host_conntrack_problem = figure_is_known(hosts) ? NULL : problem;
    struct incident incident = {.identity.name = name, .before = snapshot, .after = snapshot};
    incident.after.monotonic_usec = figure_of(1000001);
    diagnosis_free(diagnosis);
    diagnose(&incident, diagnosis);
}

UNIT_TEST(the_hosts_conntrack_table_counts_for_a_container)
{
    AUTO(diagnosis_free) struct diagnosis diagnosis = {0};
    diagnose_conntrack(figure_of(950), &diagnosis);
    assert_int_equal(diagnosis.findings.count, 1);
    assert_non_null(text_after(diagnosis.findings.items[0].summary,
                               "The host's connection-tracking table is 95% full"));
    diagnose_conntrack(figure_of(10), &diagnosis);
    assert_int_equal(diagnosis.findings.count, 0);
    assert_null(diagnosis.unchecked[CODE_CONNTRACK_FULL]);
    diagnose_conntrack(UNKNOWN_FIGURE, &diagnosis);
    assert_non_null(diagnosis.unchecked[CODE_CONNTRACK_FULL]);
}
