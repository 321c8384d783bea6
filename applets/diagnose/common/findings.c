#include "applets/diagnose/common/findings.h"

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
        record_field(out, "next", value_text(finding->next));
        record_end(out);
    }
    record_end(out);
}
