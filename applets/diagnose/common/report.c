#include "applets/diagnose/common/report.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "output/record.h"

enum {
    INDENT = 10,
    PIPED_WIDTH = 100,
};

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

/* Stack traces are indented with tabs, which would be escaped. */
static void print_quote(struct output *out, const char *line)
{
    size_t tabs = strspn(line, "\t");
    output_line(out, "%*s%s", (int)tabs * 4, "", line + tabs);
}

static void print_finding(struct output *out, const struct finding *finding)
{
    static const char *const labels[] = {"CRITICAL", "WARNING", "INFO"};
    static const enum style styles[] = {STYLE_BAD, STYLE_WARNING, STYLE_ACCENT};
    output_style(out, styles[finding->severity]);
    output_padded(out, -INDENT, labels[finding->severity]);
    output_style(out, STYLE_PLAIN);
    output_line(out, "%s", finding->summary);
    /* One line that the summary has too would say nothing new. */
    if (finding->quotes.count != 1 || !strstr(finding->summary, finding->quotes.items[0]))
        VEC_FOREACH (line, &finding->quotes) {
            output_text(out, "%*s| ", INDENT, "");
            print_quote(out, *line);
        }
    output_style(out, STYLE_DIM);
    output_text(out, "%*s%s", INDENT, "", finding->evidence);
    output_style(out, STYLE_PLAIN);
    output_line(out, "    next: %s", finding->next);
    if (finding->advice)
        output_line(out, "%*sfix: %s", INDENT, "", finding->advice);
}

/* The codes that were checked, or those left unchecked for one reason. */
static void print_codes(struct output *out, const struct diagnosis *diagnosis, const char *reason)
{
    size_t width = output_width(out) ?: PIPED_WIDTH;
    size_t column = INDENT;
    output_padded(out, -INDENT, reason ? "Unchecked" : "Checked");
    VEC_FOREACH (outcome, &diagnosis->outcomes) {
        if (reason ? !text_equal(outcome->unchecked, reason) : outcome->unchecked != NULL)
            continue;
        if (column + 1 + strlen(outcome->code) > width) {
            output_newline(out);
            output_padded(out, INDENT, "");
            column = INDENT;
        }
        output_text(out, "%s%s", column > INDENT ? " " : "", outcome->code);
        column += 1 + strlen(outcome->code);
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
        bool is_blind = diagnosis->is_blind;
        output_style(out, is_blind ? STYLE_WARNING : STYLE_GOOD);
        output_padded(out, -INDENT, is_blind ? "UNKNOWN" : "OK");
        output_style(out, STYLE_PLAIN);
        output_line(out, is_blind ? "Nothing found, but its CPU or memory could not be checked"
                                  : "Nothing wrong in what was checked");
    }
    if (!is_brief) {
        output_newline(out);
        print_codes(out, diagnosis, NULL);
    }
    AUTO(string_list_free) struct string_list reasons = {0};
    size_t need_process = 0;
    VEC_FOREACH (outcome, &diagnosis->outcomes) {
        const char *reason = outcome->unchecked;
        need_process += text_equal(reason, NO_PROCESS_ALIVE);
        if (!reason || text_equal(reason, NO_PROCESS_ALIVE) ||
            string_list_contains(&reasons, reason))
            continue;
        string_list_add(&reasons, reason);
        print_codes(out, diagnosis, reason);
    }
    if (need_process == 0)
        return;
    output_padded(out, -INDENT, "Unchecked");
    output_line(out, "%zu rules that need a live process: " NO_PROCESS_ALIVE, need_process);
}
