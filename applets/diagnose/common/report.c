#include "applets/diagnose/common/report.h"

#include "base/units.h"
#include "output/record.h"
#include "store/bundle.h"

void record_findings(struct output *out, const struct finding_list *findings)
{
    record_begin_array(out, "findings");
    VEC_FOREACH (finding, findings) {
        record_begin_object(out, NULL);
        record_field(out, "code", value_text(finding->code));
        record_field(out, "severity", value_text(severity_name(finding->severity)));
        record_field(out, "summary", value_text(finding->summary));
        record_field(out, "evidence", value_text(finding->evidence));
        record_field(out, "advice", value_optional_text(finding->advice));
        record_field(out, "next", value_text(finding->next));
        record_field(out, "limited_by", value_optional_text(finding->limited_by));
        record_field(out, "caused_by",
                     value_optional_text(finding->cause ? finding->cause->code : NULL));
        record_field(out, "quotes", value_list(&finding->quotes));
        struct short_text began = format_timestamp(finding->began_usec.value);
        bool has_begun = figure_is_known(finding->began_usec);
        record_field(out, "began", has_begun ? value_text(began.text) : NO_VALUE);
        record_field(out, "may_be_older", has_begun ? value_bool(finding->may_be_older) : NO_VALUE);
        record_field(out, "changes", value_list(&finding->changes));
        record_end(out);
    }
    record_end(out);
}

int write_bundle(FILE *stream, const char *path, const struct incident *incident, struct error *err)
{
    AUTO(output_free) struct output out = {0};
    AUTO(diagnosis_free) struct diagnosis diagnosis = {0};
    output_init(&out, stream, true, COLOR_NEVER);
    out.path = path;
    diagnose(incident, NULL, &diagnosis);
    record_begin_object(&out, NULL);
    bundle_record(&out, incident);
    record_diagnosis(&out, &diagnosis);
    record_end(&out);
    return output_flush(&out, err);
}

void record_diagnosis(struct output *out, const struct diagnosis *diagnosis)
{
    record_findings(out, &diagnosis->findings);
    record_begin_array(out, "checked");
    VEC_FOREACH (outcome, &diagnosis->outcomes)
        if (!outcome->unchecked)
            record_field(out, NULL, value_text(outcome->code));
    record_end(out);
    record_begin_array(out, "unchecked");
    VEC_FOREACH (outcome, &diagnosis->outcomes) {
        if (!outcome->unchecked)
            continue;
        record_begin_object(out, NULL);
        record_field(out, "code", value_text(outcome->code));
        record_field(out, "reason", value_text(outcome->unchecked));
        record_end(out);
    }
    record_end(out);
}
