#include "applets/diagnose/common/verdict.h"

#include "applets/diagnose/common/findings.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "output/record.h"

enum {
    INDENT = 10,
    PIPED_WIDTH = 100,
};

void record_diagnosis(struct output *out, const struct diagnosis *diagnosis)
{
    record_findings(out, &diagnosis->findings);
    record_begin_array(out, "checked");
    for (int code = 0; code < CODE_COUNT; code++)
        if (!diagnosis->unchecked[code])
            record_field(out, NULL, value_text(code_name(code)));
    record_end(out);
    record_begin_array(out, "unchecked");
    for (int code = 0; code < CODE_COUNT; code++) {
        if (!diagnosis->unchecked[code])
            continue;
        record_begin_object(out, NULL);
        record_field(out, "code", value_text(code_name(code)));
        record_field(out, "reason", value_text(diagnosis->unchecked[code]));
        record_end(out);
    }
    record_end(out);
}

static void print_finding(struct output *out, const struct finding *finding)
{
    static const char *const labels[] = {"CRITICAL", "WARNING", "INFO"};
    static const enum style styles[] = {STYLE_BAD, STYLE_WARNING, STYLE_ACCENT};
    output_style(out, styles[finding->severity]);
    output_padded(out, -INDENT, labels[finding->severity]);
    output_style(out, STYLE_PLAIN);
    output_line(out, "%s", finding->summary);
    output_style(out, STYLE_DIM);
    output_text(out, "%*s%s", INDENT, "", finding->evidence);
    output_style(out, STYLE_PLAIN);
    output_line(out, "    next: %s", finding->next);
}

/* The codes that were checked, or those left unchecked for one reason. */
static void print_codes(struct output *out, const struct diagnosis *diagnosis, const char *reason)
{
    size_t width = output_width(out) ?: PIPED_WIDTH;
    size_t column = INDENT;
    output_padded(out, -INDENT, reason ? "Unchecked" : "Checked");
    for (int code = 0; code < CODE_COUNT; code++) {
        if (reason ? !text_equal(diagnosis->unchecked[code], reason)
                   : diagnosis->unchecked[code] != NULL)
            continue;
        if (column + 1 + strlen(code_name(code)) > width) {
            output_newline(out);
            output_padded(out, INDENT, "");
            column = INDENT;
        }
        output_text(out, "%s%s", column > INDENT ? " " : "", code_name(code));
        column += 1 + strlen(code_name(code));
    }
    if (reason)
        output_text(out, ": %s", reason);
    output_newline(out);
}

void print_diagnosis(struct output *out, const struct diagnosis *diagnosis, bool is_brief)
{
    VEC_FOREACH (finding, &diagnosis->findings)
        print_finding(out, finding);
    if (!diagnosis_has_warning(diagnosis)) {
        bool is_blind = diagnosis_is_blind(diagnosis);
        output_style(out, is_blind ? STYLE_WARNING : STYLE_GOOD);
        output_padded(out, -INDENT, is_blind ? "UNKNOWN" : "OK");
        output_style(out, STYLE_PLAIN);
        output_line(out, is_blind ? "Nothing found, but its CPU or memory could not be read"
                                  : "Nothing wrong in what was checked");
    }
    if (!is_brief) {
        output_newline(out);
        print_codes(out, diagnosis, NULL);
    }
    AUTO(string_list_free) struct string_list reasons = {0};
    for (int code = 0; code < CODE_COUNT; code++) {
        const char *reason = diagnosis->unchecked[code];
        if (!reason || string_list_contains(&reasons, reason))
            continue;
        string_list_add(&reasons, reason);
        print_codes(out, diagnosis, reason);
    }
}
