#include "kernel/ids.h"

#include "base/alloc.h"
#include "base/text.h"

enum {
    NAME_LENGTH_MAX = 256 /* LOGIN_NAME_MAX; a longer one would only serve to flood a table */
};

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(((const struct id_name *)a)->id, ((const struct id_name *)b)->id);
}

static int compare_ids_then_lines(const void *a, const void *b)
{
    return compare_ids(a, b)
               ?: COMPARE(((const struct id_name *)a)->name, ((const struct id_name *)b)->name);
}

void id_names_parse(const char *text, struct id_names *names)
{
    *names = (struct id_names){.text = xstrdup(text)};
    char *cursor = names->text;
    for (char *line; (line = text_next_line(&cursor));) {
        line += strspn(line, " \t");
        const char *name = strsep(&line, ":");
        strsep(&line, ":");
        const char *number = strsep(&line, ":");
        uint64_t id;
        /* "+" and "-" start NIS rules, which name nobody. */
        if (number && !strchr("#+-", name[0]) && strlen(name) <= NAME_LENGTH_MAX &&
            parse_u64(number, &id) == 0 && id <= UINT32_MAX)
            VEC_PUSH(names, {(uint32_t)id, name});
    }
    VEC_SORT(names, compare_ids_then_lines);
    size_t kept = 0;
    VEC_FOREACH (entry, names)
        if (kept == 0 || names->items[kept - 1].id != entry->id)
            names->items[kept++] = *entry;
    names->count = kept;
}

const char *id_names_find(const struct id_names *names, uint32_t id)
{
    const struct id_name *found = VEC_SEARCH(names, &(struct id_name){.id = id}, compare_ids);
    return found ? found->name : NULL;
}

void id_names_free(struct id_names *names)
{
    free(names->text);
    VEC_FREE(names);
}

void id_map_parse(const char *text, struct id_map *map)
{
    struct id_range range;
    while (scan_u64(&text, &range.inside) == 0 && scan_u64(&text, &range.outside) == 0 &&
           scan_u64(&text, &range.count) == 0) {
        VEC_PUSH(map, range);
        text += strspn(text, "\n");
    }
}

uint32_t id_map_inside(const struct id_map *map, uint32_t outside)
{
    VEC_FOREACH (range, map)
        if (outside >= range->outside && outside - range->outside < range->count)
            return (uint32_t)(range->inside + (outside - range->outside));
    return OVERFLOW_ID;
}
