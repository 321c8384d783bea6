#include "output/prometheus.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/text.h"

void metric_label(struct buffer *labels, const char *name, const char *value)
{
    AUTO_BUFFER struct buffer escaped = {0};
    value_format(&escaped, NULL, value_text(value));
    buffer_printf(labels, "%s%s=\"", labels->length ? "," : "", name);
    for (const char *at = buffer_text(&escaped); *at; at++) {
        if (*at == '"' || *at == '\\')
            buffer_add_char(labels, '\\');
        buffer_add_char(labels, *at);
    }
    buffer_add_char(labels, '"');
}

static struct metric_family *family_of(struct metric_set *set, const char *name, const char *help)
{
    VEC_FOREACH (family, set)
        if (text_equal(family->name, name))
            return family;
    struct metric_family *family = VEC_ADD(set);
    *family = (struct metric_family){.name = name, .help = help};
    return family;
}

void metric_add(struct metric_set *set, const char *name, const char *help, const char *labels,
                double value)
{
    if (isnan(value))
        return;
    struct buffer *samples = &family_of(set, name, help)->samples;
    buffer_add_text(samples, name);
    if (*labels)
        buffer_printf(samples, "{%s}", labels);
    if (isinf(value))
        buffer_add_text(samples, " +Inf\n");
    else
        buffer_printf(samples, " %.15g\n", value);
}

void metric_set_write(const struct metric_set *set, struct output *out)
{
    VEC_FOREACH (family, set) {
        output_line(out, "# HELP %s %s", family->name, family->help);
        output_line(out, "# TYPE %s %s", family->name,
                    text_ends_with(family->name, "_total") ? "counter" : "gauge");
        output_raw(out, family->samples.data, family->samples.length);
    }
}

void metric_set_free(struct metric_set *set)
{
    VEC_FOREACH (family, set)
        buffer_free(&family->samples);
    VEC_FREE(set);
}
