#include "trace/kernel_path.h"

#include <linux/magic.h>

#include "base/text.h"

static bool take_head(const void *record, size_t size, struct path_record *head)
{
    if (size < PATH_RECORD_HEAD_BYTES)
        return false;
    memcpy(head, record, PATH_RECORD_HEAD_BYTES);
    const char *names = (const char *)record + PATH_RECORD_HEAD_BYTES;
    return head->length <= size - PATH_RECORD_HEAD_BYTES &&
           (head->length == 0 || names[head->length - 1] == '\0');
}

static void add_names(const char *names, size_t length, struct buffer *text)
{
    for (size_t end = length, start; end > 0; end = start) {
        const char *before = memrchr(names, '\0', end - 1);
        start = before ? (size_t)(before + 1 - names) : 0;
        /* That is the name of a filesystem's root. */
        if (!text_equal(names + start, "/"))
            buffer_printf(text, "/%s", names + start);
    }
}

int kernel_path_format(const void *record, size_t size, struct buffer *text)
{
    struct path_record head;
    if (!take_head(record, size, &head))
        return -1;
    const char *names = (const char *)record + PATH_RECORD_HEAD_BYTES;
    bool is_special = head.kind == PATH_SPECIAL && head.length > 0;
    if (is_special && (head.magic == SOCKFS_MAGIC || head.magic == PIPEFS_MAGIC)) {
        buffer_printf(text, "%s:[%llu]", head.magic == SOCKFS_MAGIC ? "socket" : "pipe",
                      head.inode);
    } else if (is_special && head.magic == NSFS_MAGIC) {
        buffer_printf(text, "namespace:[%llu]", head.inode);
    } else if (is_special && (head.magic == TMPFS_MAGIC || head.magic == HUGETLBFS_MAGIC)) {
        buffer_printf(text, "/%s (deleted)", names);
    } else if (is_special) {
        buffer_printf(text, "anon_inode:%s", names);
    } else {
        buffer_add_text(text, head.kind == PATH_CUT       ? "..."
                              : head.kind == PATH_OUTSIDE ? "(unreachable)"
                                                          : "");
        add_names(names, head.length, text);
        buffer_printf(text, "%s%s", head.length ? "" : "/", head.is_deleted ? " (deleted)" : "");
    }
    return head.kind;
}

char *kernel_path_join(const void *directory, size_t size, const char *name)
{
    struct path_record head;
    if (!take_head(directory, size, &head) || head.kind != PATH_IN_ROOT)
        return NULL;
    struct buffer path = {0};
    add_names((const char *)directory + PATH_RECORD_HEAD_BYTES, head.length, &path);
    while (*name == '/' || (*name == '.' && (name[1] == '/' || !name[1])))
        name++;
    if (*name || path.length == 0)
        buffer_printf(&path, "/%s", name);
    return buffer_take(&path);
}
