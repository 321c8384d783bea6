#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "cli/options.h"
#include "diagnose/diagnosis.h"
#include "evidence/evidence.h"
#include "output/record.h"
#include "store/bundle.h"

/* One value of one bundle, under a path such as memory.anon_bytes or processes[7].threads. */
struct entry {
    char *path;
    int side;
    struct value value;
    bool is_count; /* entries of one path are added up, and a missing one is 0 */
};

struct entries {
    VEC_OF(struct entry);
    const struct incident *sides[2];
};

static void entries_free(struct entries *entries)
{
    VEC_FOREACH (entry, entries)
        free(entry->path);
    VEC_FREE(entries);
}

static char *item_path(const char *prefix, const struct field *list, const void *item,
                       const char *key)
{
    AUTO_BUFFER struct buffer name = {0};
    value_format(&name, NULL, field_value(item, field_named(list->members(), key)));
    return xasprintf("%s%s[%s]", prefix, list->key, buffer_text(&name));
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the structs, which are fixed. */
static void flatten(struct entries *entries, int side, const char *prefix, const void *object,
                    const struct field *fields)
{
    for (const struct field *field = fields; field->key; field++) {
        /* What an older release did not record has not changed. */
        if (field->is_incidental || bundle_lacks(entries->sides[0], field) ||
            bundle_lacks(entries->sides[1], field))
            continue;
        if (!field->members) {
            VEC_PUSH(entries, {xasprintf("%s%s", prefix, field->key), side,
                               field_value(object, field), false});
            continue;
        }
        if (field->kind != FIELD_LIST) {
            AUTO_FREE char *inner = field->kind == FIELD_INLINE
                                        ? xstrdup(prefix)
                                        : xasprintf("%s%s.", prefix, field->key);
            flatten(entries, side, inner, field_in(object, field), field->members());
            continue;
        }
        struct any_list list = field_list(object, field);
        for (size_t i = 0; i < list.count; i++) {
            const void *item = list.items + i * field->item_size;
            char *path = item_path(prefix, field, item, field->named_by ?: field->counted_by);
            VEC_PUSH(entries, {path, side, NO_VALUE, true});
            AUTO_FREE char *inner = xasprintf("%s.", path);
            if (field->named_by)
                flatten(entries, side, inner, item, field->members());
        }
    }
}

static void add_bundle(struct entries *entries, int side)
{
    const struct incident *incident = entries->sides[side];
    AUTO(diagnosis_free) struct diagnosis diagnosis = {0};
    diagnose(incident, NULL, &diagnosis);
    /* The worst comes first, and speaks for its code. */
    AUTO(string_list_free) struct string_list codes = {0};
    VEC_FOREACH (finding, &diagnosis.findings) {
        if (string_list_contains(&codes, finding->code))
            continue;
        string_list_add(&codes, finding->code);
        VEC_PUSH(entries, {xasprintf("findings.%s", finding->code), side,
                           value_text(severity_name(finding->severity)), false});
    }
    flatten(entries, side, "identity.", &incident->identity, identity_fields());
    /* A container that exited during its window has only the first sample. */
    enum window_end end = sample_is_empty(&incident->window.after) ? AT_START : AT_END;
    flatten(entries, side, "", incident_sample(incident, end), sample_fields());
    VEC_FOREACH (slot, &incident->evidence) {
        const struct evidence_kind *kind = slot->kind;
        const char *within = kind->stored_within ?: kind->name;
        AUTO_FREE char *prefix = xasprintf("%s%s", within, *within ? "." : "");
        if (kind->is_at_both_ends)
            flatten(entries, side, prefix, incident_evidence(incident, kind, end), kind->fields());
    }
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    return COMPARE(!text_after(a->path, "findings."), !text_after(b->path, "findings."))
               ?: strverscmp(a->path, b->path);
}

static void add_change(struct table *table, const char *path, const struct value sides[2])
{
    AUTO_BUFFER struct buffer first = {0};
    AUTO_BUFFER struct buffer second = {0};
    value_format(&first, path, sides[0]);
    value_format(&second, path, sides[1]);
    /* Rounding can hide the change. */
    if (text_equal(buffer_text(&first), buffer_text(&second))) {
        buffer_set_length(&first, 0);
        buffer_set_length(&second, 0);
        value_format(&first, NULL, sides[0]);
        value_format(&second, NULL, sides[1]);
    }
    table_add(table,
              (struct value[]){value_text(path), sides[0], sides[1],
                               value_text(buffer_text(&first)), value_text(buffer_text(&second))});
}

static size_t write_changes(struct output *out, const struct entries *entries)
{
    static const struct column columns[] = {{.key = "key", .header = "WHAT"},
                                            {.key = "a"},
                                            {.key = "b"},
                                            {.header = "A"},
                                            {.header = "B"},
                                            {0}};
    struct table table;
    table_begin(&table, out, "changes", columns);
    size_t changes = 0;
    const char *one_sided = NULL; /* an item that one bundle lacks: its members say nothing more */
    for (size_t first = 0, end = 0; first < entries->count; first = end) {
        const struct entry *entry = &entries->items[first];
        struct value sides[2] = {NO_VALUE, NO_VALUE};
        uint64_t counts[2] = {0};
        for (; end < entries->count && text_equal(entries->items[end].path, entry->path); end++) {
            sides[entries->items[end].side] = entries->items[end].value;
            counts[entries->items[end].side]++;
        }
        if (entry->is_count) {
            sides[0] = value_uint(counts[0]);
            sides[1] = value_uint(counts[1]);
            one_sided = counts[0] && counts[1] ? NULL : entry->path;
        } else if (one_sided && text_after(entry->path, one_sided) &&
                   !text_ends_with(entry->path, ".comm") &&
                   !text_ends_with(entry->path, "limit_bytes") &&
                   !text_ends_with(entry->path, ".quota_usec")) {
            continue;
        }
        if (sides[0].type != sides[1].type || value_compare(sides[0], sides[1]) != 0) {
            add_change(&table, entry->path, sides);
            changes++;
        }
    }
    table.hide_header = changes == 0;
    table_end(&table);
    return changes;
}

static void write_side(struct output *out, const char *key, const struct incident *incident)
{
    output_line(out, "%s: %s at %s", *key == 'a' ? "A" : "B", incident->identity.name,
                incident->time ?: "?");
    record_begin_object(out, key);
    record_field(out, "name", value_text(incident->identity.name));
    record_field(out, "time", value_optional_text(incident->time));
    record_end(out);
}

static int run(struct invocation *call)
{
    struct output *out = call->out;
    AUTO(incident_free) struct incident a = {0};
    AUTO(incident_free) struct incident b = {0};
    int result = bundle_load(operand_at(call, 0), &a, call->err)
                     ?: bundle_load(operand_at(call, 1), &b, call->err);
    if (result < 0)
        return result;
    AUTO(entries_free) struct entries entries = {.sides = {&a, &b}};
    add_bundle(&entries, 0);
    add_bundle(&entries, 1);
    VEC_SORT(&entries, compare_entries);

    /* A stopped container has neither figure, and an unknown one equals nothing. */
    bool is_same_run =
        figure_to_double(a.identity.host_pid) == figure_to_double(b.identity.host_pid) &&
        figure_to_double(a.identity.start_ticks) == figure_to_double(b.identity.start_ticks);
    record_begin_object(out, NULL);
    record_field(out, "same_run", value_bool(is_same_run));
    write_side(out, "a", &a);
    write_side(out, "b", &b);
    if (!is_same_run)
        output_line(
            out,
            "They are not of one run of a container, so their counters and PIDs are unrelated.");
    output_newline(out);
    if (write_changes(out, &entries) == 0)
        output_line(out, "Nothing changed.");
    record_end(out);
    return STATUS_OK;
}

DEFINE_APPLET(compare) = {
    .name = "compare",
    .group = GROUP_DIAGNOSE,
    .summary = "what changed between two bundles",
    .operands = "A B",
    .description = "Findings come first. Sockets are counted by state and open files by PID. A "
                   "process, mount or limit that only one bundle has reads 1 there and 0 in the "
                   "other. It needs no root.",
    .examples = EXAMPLES({"compare good.json bad.json", "what is different now"}),
    .min_operands = 2,
    .max_operands = 2,
    .flags = APPLET_COVERS_ALL | APPLET_ACCEPTS_STOPPED | APPLET_ACCEPTS_SANDBOX,
    .uses = CAPABILITY(CAP_DAC_READ_SEARCH),
    .run = run,
};
