#include "evidence/port_range.h"

#include "collect/net/counters.h"
#include "evidence/gathering.h"

static void gather(struct gathering *gathering, void *into)
{
    struct port_range_evidence *evidence = into;
    struct port_range range = {0};
    if (target_read_port_range(gathering->target, &range, NULL) == 0) {
        evidence->lowest_port = figure_of(range.low);
        evidence->highest_port = figure_of(range.high);
    }
    AUTO_BUFFER struct buffer text = {0};
    if (target_read_net_sysctl(gathering->target, "ipv4/tcp_tw_reuse", &text, NULL) == 0)
        evidence->time_wait_reuse = figure_parse(buffer_text(&text));
}

static const char *problem(const struct incident *incident, enum window_end end)
{
    const struct port_range_evidence *range = EVIDENCE_AT(incident, port_range, end);
    return figure_is_known(figure_delta(range->lowest_port, range->highest_port))
               ? NULL
               : "ip_local_port_range could not be read";
}

DEFINE_EVIDENCE(port_range, .gather = gather, .is_at_both_ends = true, .is_inside_sandbox = true,
                .stored_within = "network", .problem = problem);
