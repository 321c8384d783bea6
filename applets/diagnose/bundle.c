#include <ctype.h>
#include <sched.h>

#include "applets/diagnose/common/incidents.h"
#include "applets/diagnose/common/report.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/ephemeral.h"
#include "base/new_file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "evidence/log_end.h"
#include "evidence/observe.h"
#include "output/record.h"

enum {
    OPTION_LOGS = LONG_ONLY,
    OPTION_NO_TRACE,
};

static char *default_path(const struct invocation *call)
{
    const char *name = call->death ? call->death->identity.name : call->target->container.name;
    uint64_t time = call->replayed ? call->replayed->at_usec : realtime_usec();
    AUTO_FREE char *stamp = xasprintf("%.100s-%s", name, format_timestamp(time).text);
    for (char *at = stamp; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._", *at))
            *at = '-';
    return xasprintf("cgdbg-%s.json", stamp);
}

static int run(struct invocation *call)
{
    const char *named = option_value(call, 'o');
    bool to_stdout = text_equal(named, "-");
    if (!to_stdout && host_is_ephemeral())
        return usage_error(call, "a file would be lost with this pod; use -o -");
    if (call->replayed && option_given(call, OPTION_LOGS))
        return usage_error(call,
                           "the recording has no logs; leave out --logs, and try `logs --until`");
    struct observation observation = {.host = call->host,
                                      .target = call->target,
                                      .window_usec = default_window_usec(call),
                                      .skips_traces = option_given(call, OPTION_NO_TRACE),
                                      .extra =
                                          option_given(call, OPTION_LOGS) ? &evidence_log : NULL};
    AUTO_FREE char *path = named ? xstrdup(named) : default_path(call);
    AUTO_NEW_FILE struct new_file file = {0};
    AUTO(incident_list_free) struct incident_list incidents = {0};
    /* The file is opened first, so that a bad path does not cost the evidence. */
    int result = argument_window(call, "DURATION", operand_at(call, 0), &observation.window_usec)
                     ?: to_stdout ? 0
                                  : new_file_open(path, 0600, &file, call->err);
    result = result ?: incidents_take(call, &observation, &incidents, call->err)
        ?: write_bundle(to_stdout ? stdout : file.stream, incidents.items, call->err);
    if (result == 0 && EVIDENCE_AT(incidents.items, log, AT_END)->problem)
        output_warn("the bundle has no log: %s",
                    EVIDENCE_AT(incidents.items, log, AT_END)->problem);
    if (result < 0 || to_stdout)
        return result;
    bool is_cut_short = incident_was_cut_short(incidents.items);
    result = new_file_commit(&file, named && !is_cut_short, call->err);
    if (result == -EEXIST && is_cut_short)
        return error_set(
            call->err, STATUS_CANNOT_MEASURE,
            "the window was interrupted too early to say much, so %s is kept as it was", path);
    if (result < 0)
        return result;

    output_line(call->out, "%s", path);
    record_single(call->out, "path", value_text(path));
    return STATUS_OK;
}

DEFINE_APPLET(bundle) = {
    .name = "bundle",
    .group = GROUP_DIAGNOSE,
    .summary = "save what `why` sees to a file, before someone restarts the container",
    .operands = "[DURATION]",
    .description = "Writes one JSON file with mode 0600, and prints its name. It holds no "
                   "environment, and of the log only what findings quote. What looks like a secret "
                   "is masked. `why --from` and "
                   "`compare` read it on any machine. Findings do not change the status.",
    .examples = EXAMPLES({"api bundle", "to cgdbg-api-TIME.json"},
                         {"api bundle -o - 10", "over ten seconds, to stdout"}),
    .options =
        (const struct option_spec[]){
            {'o', "output", "FILE", "write or replace this file; - is stdout"},
            {OPTION_LOGS, "logs", NULL, "add the last 1,000 lines of its log"},
            {OPTION_NO_TRACE, "no-trace", NULL,
             "read counters only: load no BPF, and take no stacks"},
            AT_OPTION,
            DIR_OPTION,
            {0},
        },
    .max_operands = 1,
    .flags = APPLET_ACCEPTS_STOPPED | APPLET_MEASURES_SANDBOX | APPLET_COPES_WITHOUT_NAMESPACES |
             APPLET_READS_RECORDING | APPLET_FINDS_DEATHS,
    .namespaces = CLONE_NEWNET,
    /* Under sudo, the folder is usually another user's. */
    .uses = OBSERVE_CAPABILITIES | CAPABILITY(CAP_DAC_OVERRIDE),
    .run = run,
};
