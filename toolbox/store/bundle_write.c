#include "base/text.h"
#include "evidence/evidence.h"
#include "output/record.h"
#include "store/bundle.h"

struct value field_value(const void *object, const struct field *field)
{
    if (!field_is_figure(field))
        return value_optional_text(*field_text(object, field));
    struct figure figure = *field_figure(object, field);
    if (field->kind == FIELD_FLAG && figure_is_known(figure))
        return value_bool(figure.value);
    return value_optional(value_figure(figure));
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the structs, which are fixed. */
static void write_members(struct output *out, const struct field *fields, const void *object);

static void write_object(struct output *out, const char *key, const struct field *fields,
                         const void *object)
{
    record_begin_object(out, key);
    write_members(out, fields, object);
    record_end(out);
}

static void write_member(struct output *out, const struct field *field, const void *object)
{
    if (!field->members) {
        record_field(out, field->key, field_value(object, field));
    } else if (field->kind == FIELD_INLINE) {
        write_members(out, field->members(), field_in(object, field));
    } else if (field->kind == FIELD_OBJECT) {
        write_object(out, field->key, field->members(), field_in(object, field));
    } else {
        struct any_list list = field_list(object, field);
        record_begin_array(out, field->key);
        for (size_t i = 0; i < list.count; i++)
            write_object(out, NULL, field->members(), list.items + i * field->item_size);
        record_end(out);
    }
}

static void write_members(struct output *out, const struct field *fields, const void *object)
{
    for (const struct field *field = fields; field->key; field++)
        write_member(out, field, object);
}
/* NOLINTEND(misc-no-recursion) */

static void write_evidence_within(struct output *out, const struct incident *incident,
                                  enum window_end end, const char *object)
{
    VEC_FOREACH (slot, &incident->evidence)
        if (text_equal(slot->kind->stored_within, object))
            write_members(out, slot->kind->fields(), incident_evidence(incident, slot->kind, end));
}

static void write_named_evidence(struct output *out, const struct incident *incident,
                                 enum window_end end, bool is_at_both_ends)
{
    VEC_FOREACH (slot, &incident->evidence)
        if (!slot->kind->stored_within && slot->kind->is_at_both_ends == is_at_both_ends)
            write_object(out, slot->kind->name, slot->kind->fields(),
                         incident_evidence(incident, slot->kind, end));
}

static void write_end(struct output *out, const struct incident *incident, enum window_end end)
{
    const struct sample *sample = incident_sample(incident, end);
    record_begin_object(out, end == AT_END ? "after" : "before");
    for (const struct field *field = sample_fields(); field->key; field++) {
        if (field->kind != FIELD_OBJECT) {
            write_member(out, field, sample);
            continue;
        }
        record_begin_object(out, field->key);
        write_members(out, field->members(), field_in(sample, field));
        write_evidence_within(out, incident, end, field->key);
        record_end(out);
    }
    write_evidence_within(out, incident, end, "");
    write_named_evidence(out, incident, end, true);
    record_end(out);
}

void bundle_record(struct output *out, const struct incident *incident)
{
    record_field(out, "format", value_text(BUNDLE_FORMAT));
    record_field(out, "version", value_int(BUNDLE_VERSION));
    record_field(out, "written_by", value_text("cgdbg " CGDBG_VERSION));
    record_field(out, "time", value_optional_text(incident->time));
    write_object(out, "identity", identity_fields(), &incident->identity);
    write_end(out, incident, AT_START);
    write_end(out, incident, AT_END);
    write_named_evidence(out, incident, AT_END, false);
}
