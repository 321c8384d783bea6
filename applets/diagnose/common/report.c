#include "applets/diagnose/common/report.h"

#include "output/record.h"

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
        record_field(out, "caused_by",
                     value_optional_text(finding->cause ? finding->cause->code : NULL));
        record_field(out, "quotes", value_list(&finding->quotes));
        record_end(out);
    }
    record_end(out);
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
