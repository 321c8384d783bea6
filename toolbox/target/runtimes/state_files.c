#include "target/runtimes/runtime.h"

#include "base/alloc.h"
#include "kernel/inroot.h"

#define STATE_FILE_MAX (16 * MIB)

void discovery_note_problem(struct discovery *discovery, int result, const char *path)
{
    struct error *problem = &discovery->found->problem;
    if (result < 0 && result != -ENOENT && result != -ENOTDIR && !problem->status)
        error_record(problem, STATUS_CANNOT_MEASURE, -result, "cannot read %s", path);
}

void discovery_list(struct discovery *discovery, const char *path, struct string_list *names)
{
    AUTO_CLOSEDIR DIR *directory = NULL;
    int result = inroot_open_directory(discovery->host->root_fd, path, &directory);
    discovery_note_problem(discovery, result, path);
    for (struct dirent *entry; result == 0 && (entry = directory_next(directory));)
        if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
            string_list_add(names, entry->d_name);
}

json_t *discovery_read_json(struct discovery *discovery, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = 0;
    /* A second try gets past a file that was being written. */
    for (int try = 0; try < 2; try++) {
        result = inroot_read(discovery->host->root_fd, path, STATE_FILE_MAX, &text);
        if (result < 0)
            break;
        /* Limits are written as 2^64-1, which jansson's integers cannot hold. */
        json_t *json =
            json_loadb(text.data, text.length, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
        if (json)
            return json;
        result = -EBADMSG;
    }
    discovery_note_problem(discovery, result, path);
    return NULL;
}

char *json_copy_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text ? xstrdup(text) : NULL;
}

pid_t json_pid(const json_t *object, const char *key)
{
    double number = json_number_value(json_object_get(object, key));
    return number >= 1 && number <= INT32_MAX ? (pid_t)number : 0;
}
