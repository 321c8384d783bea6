#include "kernel/symbols/mappings.h"

#include <ctype.h>

#include "base/alloc.h"

/* A number, and the character that must follow it. */
static bool scan(const char **cursor, int base, char follower, uint64_t *number)
{
    if (!isxdigit((unsigned char)**cursor))
        return false;
    char *end;
    *number = strtoull(*cursor, &end, base);
    *cursor = end + (*end == follower);
    return *end == follower;
}

/* 00400000-00452000 r-xp 00000000 08:02 173521      /usr/bin/program */
static bool parse_line(const char *line, bool wants_data, struct mapping *mapping)
{
    uint64_t major, minor;
    if (!scan(&line, 16, '-', &mapping->start) || !scan(&line, 16, ' ', &mapping->end) ||
        strcspn(line, " \n") != 4 || (line[2] != 'x' && !wants_data) || line[4] != ' ')
        return false;
    line += 5;
    if (!scan(&line, 16, ' ', &mapping->offset) || !scan(&line, 16, ':', &major) ||
        !scan(&line, 16, ' ', &minor) || !scan(&line, 10, ' ', &mapping->inode))
        return false;
    line += strspn(line, " ");
    mapping->device = major << 32 | minor;
    mapping->path = xstrndup(line, strcspn(line, "\n"));
    return true;
}

static void parse_lines(const char *text, bool wants_data, struct mapping_list *mappings)
{
    for (const char *end; *text; text = *end ? end + 1 : end) {
        end = strchrnul(text, '\n');
        struct mapping mapping;
        if (parse_line(text, wants_data, &mapping))
            VEC_PUSH(mappings, mapping);
    }
}

void mappings_parse(const char *text, struct mapping_list *mappings)
{
    parse_lines(text, false, mappings);
}

void mappings_parse_all(const char *text, struct mapping_list *mappings)
{
    parse_lines(text, true, mappings);
}

static int compare_with_mapping(const void *key, const void *item)
{
    const struct mapping *mapping = item;
    uint64_t address = *(const uint64_t *)key;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *mappings_find(const struct mapping_list *mappings, uint64_t address)
{
    return VEC_SEARCH(mappings, &address, compare_with_mapping);
}

void mappings_free(struct mapping_list *mappings)
{
    VEC_FOREACH (mapping, mappings)
        free(mapping->path);
    VEC_FREE(mappings);
}
