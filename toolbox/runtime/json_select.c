#include "runtime/json_select.h"

#include <stdint.h>
#include <string.h>

/* Each of these returns what follows the thing that it passes, or NULL if the text ends first. */

static const char *pass_blanks(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r')
        at++;
    return at;
}

static const char *pass_string(const char *at)
{
    for (const char *quote = at; (quote = strchr(quote + 1, '"'));) {
        const char *escapes = quote;
        while (escapes[-1] == '\\')
            escapes--;
        if ((quote - escapes) % 2 == 0)
            return quote + 1;
    }
    return NULL;
}

static const char *pass_value(const char *at)
{
    if (*at != '"' && *at != '{' && *at != '[')
        return at + strcspn(at, ",}");
    size_t depth = 0;
    do {
        if (*at == '"') {
            at = pass_string(at);
            continue;
        }
        if (!*at)
            return NULL;
        depth += *at == '{' || *at == '[';
        depth -= *at == '}' || *at == ']';
        at++;
    } while (at && depth > 0);
    return at;
}

static const struct json_member *find_member(const struct json_member *members, const char *key,
                                             size_t length)
{
    for (; members->key; members++)
        if (members->key[0] == key[0] && strncmp(members->key, key, length) == 0 &&
            !members->key[length])
            return members;
    return NULL;
}

struct selection {
    const struct json_member *members;
    size_t missing; /* how many more to find before the rest can be left unread */
    struct buffer *text;
};

static const char *select_object(const char *at, struct selection selection);

static const char *select_member(const char *key, struct selection *selection)
{
    const char *key_end = *key == '"' ? pass_string(key) : NULL;
    const char *colon = key_end ? pass_blanks(key_end) : NULL;
    if (!colon || *colon != ':')
        return NULL;
    const char *value = pass_blanks(colon + 1);
    const struct json_member *member = find_member(selection->members, key + 1, key_end - key - 2);
    if (!member)
        return pass_value(value);

    struct buffer *text = selection->text;
    selection->missing--;
    if (text->data[text->length - 1] != '{')
        buffer_add_char(text, ',');
    buffer_add(text, key, value - key);
    if (member->inner && *value == '{')
        return select_object(value, (struct selection){member->inner, SIZE_MAX, text});
    const char *end = pass_value(value);
    if (end)
        buffer_add(text, value, end - value);
    return end;
}

/* The recursion is as deep as the list of members, whatever the text holds. */
static const char *select_object(const char *at, struct selection selection)
{
    buffer_add_char(selection.text, '{');
    at = pass_blanks(at + 1);
    for (bool has_more = *at != '}'; has_more;) {
        at = select_member(at, &selection);
        at = at ? pass_blanks(at) : NULL;
        if (!at || (*at != ',' && *at != '}'))
            return NULL;
        has_more = *at == ',' && selection.missing > 0;
        at = pass_blanks(at + has_more);
    }
    buffer_add_char(selection.text, '}');
    return at + 1;
}

bool json_select(const char *text, const struct json_member *members, struct buffer *selected)
{
    struct selection selection = {members, 0, selected};
    while (members[selection.missing].key)
        selection.missing++;
    buffer_set_length(selected, 0);
    text = pass_blanks(text);
    return *text == '{' && select_object(text, selection);
}
