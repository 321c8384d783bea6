#include "sample/sources.h"

#include "base/text.h"
#include "base/units.h"

/* NULL if the field is not of these parts, or this cgroup version has no file for it. */
static const struct field_source *source_of(const struct field *field, unsigned parts, int version)
{
    const struct field_source *source = version == 1 ? &field->v1 : &field->v2;
    return source->file && (parts & (source->parts ?: field->parts)) ? source : NULL;
}

static bool is_in_file(const struct field *field, unsigned parts, int version, const char *file)
{
    const struct field_source *source = source_of(field, parts, version);
    return source && (source->file == file || strcmp(source->file, file) == 0);
}

static struct figure parse_figure(const struct field *field, const struct field_source *source,
                                  const char *text)
{
    if (source->key)
        text = text_find_key(text, source->key);
    if (text && source->after) {
        text = memmem(text, strcspn(text, "\n"), source->after, strlen(source->after));
        text = text ? text + strlen(source->after) : NULL;
    }
    struct figure figure =
        text && field->kind == FIELD_LIMIT ? cgroup_parse_limit(text) : figure_parse(text);
    return source->is_nsec ? figure_scale(figure, 1, NSEC_PER_USEC) : figure;
}

void sources_parse(const struct field *fields, unsigned parts, int version, const char *file,
                   const char *text, void *object)
{
    for (const struct field *field = fields; field->key; field++)
        if (is_in_file(field, parts, version, file))
            *field_figure(object, field) =
                parse_figure(field, source_of(field, parts, version), text);
}

static int read_file(const struct field *fields, unsigned parts, const struct cgroup *cgroup,
                     const char *controller, const char *file, struct buffer *text, void *object,
                     struct error *err)
{
    int version = cgroup->mount->version;
    struct error problem;
    int result = cgroup_read_controller_file(cgroup, controller, file, text, &problem);
    if (result == 0)
        sources_parse(fields, parts, version, file, buffer_text(text), object);
    for (const struct field *field = fields; field->key; field++) {
        if (!field->is_essential || !is_in_file(field, parts, version, file) ||
            field_figure(object, field)->state != FIGURE_UNKNOWN)
            continue;
        if (result < 0 && err)
            *err = problem;
        return result ?: cgroup_fail_malformed(cgroup, file, err);
    }
    return 0;
}

int sources_read(const struct field *fields, unsigned parts, const struct cgroup *cgroup,
                 const char *controller, void *object, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    int version = cgroup->mount->version;
    int failure = 0;
    for (const struct field *field = fields; field->key && failure != -EOPNOTSUPP; field++) {
        const struct field_source *source = source_of(field, parts, version);
        if (!source)
            continue;
        const struct field *first = fields;
        while (!is_in_file(first, parts, version, source->file))
            first++;
        if (first != field)
            continue;
        int result = read_file(field, parts, cgroup, controller, source->file, &text, object,
                               failure ? NULL : err);
        failure = failure ?: result;
    }
    return failure;
}
