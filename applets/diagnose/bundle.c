#include "store/bundle.h"

#include <ctype.h>
#include <sched.h>

#include "applets/common/survey.h"
#include "applets/diagnose/common/verdict.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/ephemeral.h"
#include "base/new_file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "diagnose/observe.h"
#include "diagnose/schema.h"
#include "output/record.h"

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the schema, which is fixed. */
static void write_members(struct output *out, const void *object, const struct field *fields)
{
    for (const struct field *field = fields; field->key; field++) {
        if (!field->members) {
            record_field(out, field->key, field_value(object, field));
        } else if (field->type == FIELD_OBJECT) {
            record_begin_object(out, field->key);
            write_members(out, field_in(object, field), field->members);
            record_end(out);
        } else {
            struct any_list list = field_list(object, field);
            record_begin_array(out, field->key);
            for (size_t i = 0; i < list.count; i++) {
                record_begin_object(out, NULL);
                write_members(out, list.items + i * field->item_size, field->members);
                record_end(out);
            }
            record_end(out);
        }
    }
}

static int write_bundle(FILE *stream, const struct incident *incident, struct error *err)
{
    AUTO(output_free) struct output out = {0};
    AUTO(diagnosis_free) struct diagnosis diagnosis = {0};
    output_init(&out, stream, true, COLOR_NEVER);
    diagnose(incident, &diagnosis);
    record_begin_object(&out, NULL);
    record_field(&out, "format", value_text(BUNDLE_FORMAT));
    record_field(&out, "version", value_int(BUNDLE_VERSION));
    record_field(&out, "written_by", value_text("cgdbg " CGDBG_VERSION));
    record_diagnosis(&out, &diagnosis);
    write_members(&out, incident, incident_fields);
    record_end(&out);
    return output_flush(&out, err);
}

static char *default_path(const struct target *target)
{
    AUTO_FREE char *stamp =
        xasprintf("%.100s-%s", target->container.name, format_timestamp(realtime_usec()).text);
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
    uint64_t window_usec = OBSERVED_BY_DEFAULT_USEC;
    AUTO_FREE char *path = named ? xstrdup(named) : default_path(call->target);
    AUTO_NEW_FILE struct new_file file = {0};
    AUTO(incident_list_free) struct incident_list incidents = {0};
    /* The file is opened first, so that a bad path does not cost the evidence. */
    int result = argument_window(call, "DURATION", operand_at(call, 0), &window_usec)
                     ?: to_stdout ? 0
                                  : new_file_open(path, 0600, &file, call->err);
    result = result ?: incidents_observe(call->host, call->target, window_usec, &incidents, call->err)
        ?: write_bundle(to_stdout ? stdout : file.stream, incidents.items, call->err);
    if (result < 0 || to_stdout)
        return result;
    result = new_file_commit(&file, named != NULL, call->err);
    if (result < 0)
        return result;

    output_line(call->out, "%s", path);
    if (call->out->json) {
        record_begin_object(call->out, NULL);
        record_field(call->out, "path", value_text(path));
        record_end(call->out);
    }
    return STATUS_OK;
}

DEFINE_APPLET(bundle) = {
    .name = "bundle",
    .group = GROUP_DIAGNOSE,
    .summary = "save what `why` sees to a file, before someone restarts the container",
    .operands = "[DURATION]",
    .description = "Writes one JSON file with mode 0600, and prints its name. It holds no "
                   "environment, and arguments that look like secrets are masked. `why --from` and "
                   "`compare` read it on any machine. Findings do not change the status.",
    .examples = EXAMPLES({"api bundle", "to cgdbg-api-TIME.json"},
                         {"api bundle -o - 10", "over ten seconds, to stdout"}),
    .options =
        (const struct option_spec[]){
            {'o', "output", "FILE", "write or replace this file; - is stdout"},
            {0},
        },
    .max_operands = 1,
    .flags = APPLET_ACCEPTS_STOPPED | APPLET_MEASURES_SANDBOX | APPLET_COPES_WITHOUT_NAMESPACES,
    .namespaces = CLONE_NEWNET,
    /* Under sudo, the folder is usually another user's. */
    .uses = OBSERVE_CAPABILITIES | CAPABILITY(CAP_DAC_OVERRIDE),
    .run = run,
};
