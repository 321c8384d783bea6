#include "shell/expand.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"

static struct variable *find_variable(const struct variables *variables, const char *name)
{
    VEC_FOREACH (variable, variables)
        if (text_equal(variable->name, name))
            return variable;
    return NULL;
}

void variable_set(struct variables *variables, const char *name, const char *value)
{
    struct variable *variable = find_variable(variables, name) ?: VEC_ADD(variables);
    string_replace(&variable->name, name);
    string_replace(&variable->value, value);
}

const char *variable_get(const struct variables *variables, const char *name)
{
    const struct variable *variable = find_variable(variables, name);
    return variable ? variable->value : NULL;
}

void variables_free(struct variables *variables)
{
    VEC_FOREACH (variable, variables) {
        free(variable->name);
        free(variable->value);
    }
    VEC_FREE(variables);
}

void field_list_free(struct field_list *fields)
{
    VEC_FOREACH (field, fields) {
        free(field->text);
        free(field->pattern);
    }
    VEC_FREE(fields);
}

struct draft {
    struct buffer text, pattern;
    bool exists; /* "" is a field, and an empty unquoted variable is none */
    bool has_wildcard;
};

static void draft_free(struct draft *draft)
{
    buffer_free(&draft->text);
    buffer_free(&draft->pattern);
    *draft = (struct draft){0};
}

static void draft_finish(struct draft *draft, struct field_list *fields)
{
    if (draft->exists)
        VEC_PUSH(fields, {buffer_take(&draft->text),
                          draft->has_wildcard ? buffer_take(&draft->pattern) : NULL});
    draft_free(draft);
}

static void draft_add(struct draft *draft, char byte, bool is_quoted)
{
    if (byte == '\\' || (is_quoted && byte != '/' && ispunct((unsigned char)byte)))
        buffer_add_char(&draft->pattern, '\\');
    buffer_add_char(&draft->pattern, byte);
    buffer_add_char(&draft->text, byte);
    draft->exists = true;
    draft->has_wildcard |= !is_quoted && strchr("*?[", byte);
}

int word_expand(const struct word *word, const struct variables *variables, bool splits,
                struct field_list *fields, struct error *err)
{
    AUTO(draft_free) struct draft draft = {.exists = !splits};
    VEC_FOREACH (part, word) {
        const char *written = buffer_text(&part->text);
        const char *text = part->is_variable ? variable_get(variables, written) : written;
        if (!text) {
            fields->unset_name = written;
            text = "";
        }
        fields->bytes += strlen(text);
        if (fields->bytes > SHELL_TEXT_MAX)
            return error_set(err, STATUS_USAGE, "the command grows to more than 1 MiB");
        draft.exists |= part->is_quoted;
        for (; *text; text++) {
            if (splits && !part->is_quoted && strchr(" \t\n", *text))
                draft_finish(&draft, fields);
            else
                draft_add(&draft, *text, part->is_quoted);
        }
    }
    draft_finish(&draft, fields);
    return 0;
}
