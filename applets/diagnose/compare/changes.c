#include "applets/diagnose/compare/changes.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "diagnose/diagnosis.h"
#include "evidence/evidence.h"
#include "sample/cgroup_label.h"
#include "store/bundle.h"

/* One value of one bundle, under a path such as memory.anon_bytes or processes[7].threads. */
struct entry {
    char *path;
    int side;
    struct value value;
    const struct field *field; /* a list's entries of one path are counted */
};

struct entries {
    VEC_OF(struct entry);
    const struct incident *sides[2];
    bool labels_cgroups;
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

/* Only one level is called the container, though it may have limits at two. */
static char *level_path(const char *prefix, const struct field *list, const void *level,
                        bool *has_own)
{
    const char *cgroup = *field_text(level, field_named(list->members(), "cgroup")) ?: "?";
    bool is_own =
        !*has_own && !field_figure(level, field_named(list->members(), "is_ancestor"))->value;
    *has_own |= is_own;
    return xasprintf("%s%s[%s]", prefix, list->key,
                     is_own ? "container" : cgroup_label(cgroup).text);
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
                               field_value(object, field), field});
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
        bool has_own = false;
        for (size_t i = 0; i < list.count; i++) {
            const void *item = list.items + i * field->item_size;
            char *path = entries->labels_cgroups && text_equal(field->key, "levels")
                             ? level_path(prefix, field, item, &has_own)
                             : item_path(prefix, field, item, field->named_by ?: field->counted_by);
            VEC_PUSH(entries, {path, side, NO_VALUE, field});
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
                           value_text(severity_name(finding->severity)), NULL});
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

static void list_changes(const struct entries *entries, struct changes *changes)
{
    const char *one_sided = NULL; /* an item that one bundle lacks: its members say nothing more */
    for (size_t first = 0, end = 0; first < entries->count; first = end) {
        const struct entry *entry = &entries->items[first];
        struct value sides[2] = {NO_VALUE, NO_VALUE};
        uint64_t counts[2] = {0};
        for (; end < entries->count && text_equal(entries->items[end].path, entry->path); end++) {
            sides[entries->items[end].side] = entries->items[end].value;
            counts[entries->items[end].side]++;
        }
        if (entry->field && entry->field->kind == FIELD_LIST) {
            sides[0] = value_uint(counts[0]);
            sides[1] = value_uint(counts[1]);
            one_sided = counts[0] && counts[1] ? NULL : entry->path;
        } else if (one_sided && text_after(entry->path, one_sided) &&
                   !text_ends_with(entry->path, ".comm") &&
                   !text_ends_with(entry->path, "limit_bytes") &&
                   !text_ends_with(entry->path, ".quota_usec")) {
            continue;
        }
        if (sides[0].type != sides[1].type || value_compare(sides[0], sides[1]) != 0)
            VEC_PUSH(changes, {xstrdup(entry->path), entry->field, {sides[0], sides[1]}});
    }
}

void changes_find(const struct incident *a, const struct incident *b, bool labels_cgroups,
                  struct changes *changes)
{
    AUTO(entries_free) struct entries entries = {.sides = {a, b}, .labels_cgroups = labels_cgroups};
    add_bundle(&entries, 0);
    add_bundle(&entries, 1);
    VEC_SORT(&entries, compare_entries);
    list_changes(&entries, changes);
}

void changes_free(struct changes *changes)
{
    VEC_FOREACH (change, changes)
        free(change->path);
    VEC_FREE(changes);
}
