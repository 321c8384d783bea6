#include "kernel/mountinfo.h"

#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

static bool is_octal_escape(const char *text)
{
    return text[0] == '\\' && text[1] >= '0' && text[1] <= '3' && text[2] >= '0' &&
           text[2] <= '7' && text[3] >= '0' && text[3] <= '7';
}

/* One space ends a field, since a mount's source may be empty. Spaces within are written \040. */
static char *next_field(char **cursor)
{
    char *field = strsep(cursor, " ");
    char *to = field ? strchr(field, '\\') : NULL;
    if (!to)
        return field;
    for (const char *from = to; *from; from++) {
        if (is_octal_escape(from)) {
            *to++ = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return field;
}

static bool parse_line(char *line, struct mount *mount)
{
    uint64_t major, minor;
    if (parse_u64(next_field(&line), &mount->id) < 0 ||
        parse_u64(next_field(&line), &mount->parent_id) < 0 ||
        parse_u64(strsep(&line, ":"), &major) < 0 || parse_u64(next_field(&line), &minor) < 0)
        return false;
    mount->device = makedev(major, minor);
    mount->root = next_field(&line);
    mount->point = next_field(&line);
    mount->options = next_field(&line);
    /* Any number of optional fields come before the dash. */
    while (line && !text_equal(next_field(&line), "-"))
        continue;
    mount->type = next_field(&line);
    mount->source = next_field(&line);
    mount->filesystem_options = next_field(&line);
    return mount->filesystem_options != NULL;
}

void mount_table_parse(const char *text, struct mount_table *table)
{
    *table = (struct mount_table){.text = xstrdup(text)};
    char *cursor = table->text;
    struct mount mount;
    for (char *line; (line = text_next_line(&cursor));)
        if (parse_line(line, &mount))
            VEC_PUSH(table, mount);
}

int mount_table_read(int dir_fd, const char *path, struct mount_table *table)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = file_read(dir_fd, path, MOUNTINFO_MAX, &text);
    if (result == 0)
        mount_table_parse(text.data, table);
    return result;
}

void mount_table_free(struct mount_table *table)
{
    free(table->text);
    VEC_FREE(table);
}
