/* Taking values out of the JSON and TOML that runtimes write. */
#include "base/alloc.h"
#include "base/moment.h"
#include "base/text.h"
#include "runtime/runtime.h"

json_t *state_json_parse(const struct buffer *text)
{
    /* Limits are written as 2^64-1, which jansson's integers cannot hold. */
    return json_loadb(buffer_text(text), text->length, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL,
                      NULL);
}

json_t *state_json_select(const char *text, const struct json_member *members)
{
    AUTO_BUFFER struct buffer selected = {0};
    return text && json_select(text, members, &selected) ? state_json_parse(&selected) : NULL;
}

const char *json_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text ? text : NULL;
}

char *json_copy_text(const json_t *object, const char *key)
{
    const char *text = json_text(object, key);
    return text ? xstrdup(text) : NULL;
}

struct figure json_figure(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    double number = json_number_value(member);
    if (json_is_boolean(member))
        return figure_of(json_is_true(member));
    return json_is_number(member) && number >= 0 && number < 0x1p63 ? figure_of((uint64_t)number)
                                                                    : UNKNOWN_FIGURE;
}

pid_t json_pid(const json_t *object, const char *key)
{
    uint64_t number = json_figure(object, key).value;
    return number <= INT32_MAX ? (pid_t)number : 0;
}

void json_copy_texts(const json_t *object, const char *key, struct string_list *texts)
{
    const json_t *array = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(array); i++)
        string_list_add(texts, json_string_value(json_array_get(array, i)) ?: "");
}

struct figure json_time(const json_t *object, const char *key)
{
    const char *text = json_text(object, key);
    uint64_t nsec;
    return text && scan_rfc3339(&text, &nsec) == 0 && nsec ? figure_of(nsec / NSEC_PER_USEC)
                                                           : UNKNOWN_FIGURE;
}

char *toml_path_setting(const char *settings, const char *key, const char *fallback)
{
    for (const char *line = settings; *line; line += strcspn(line, "\n"), line += *line != '\0') {
        const char *rest = text_after(line + strspn(line, " \t"), key);
        const char *value = rest ? text_after(rest + strspn(rest, " \t="), "\"/") : NULL;
        if (value)
            return xstrndup(value - 1, strcspn(value, "\"\n") + 1);
    }
    return xstrdup(fallback);
}
