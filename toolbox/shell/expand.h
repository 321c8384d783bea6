/* Variables, and what they and quotes make of a word. Globs are only marked here. */
#pragma once

#include "shell/lexer.h"

struct variable {
    char *name;
    char *value;
};

struct variables {
    VEC_OF(struct variable);
};

/* A NULL value unsets it. */
void variable_set(struct variables *variables, const char *name, const char *value);
const char *variable_get(const struct variables *variables, const char *name);
void variables_free(struct variables *variables);

struct field {
    char *text;
    char *pattern; /* for collect/files/glob.h; NULL if it has no wildcard outside quotes */
};

struct field_list {
    VEC_OF(struct field);
    size_t bytes;
    const char *unset_name; /* the last variable that had no value; borrowed from the word */
};

/* With `splits`, blanks in an unquoted variable part fields; without, it adds exactly one. */
int word_expand(const struct word *word, const struct variables *variables, bool splits,
                struct field_list *fields, struct error *err);
void field_list_free(struct field_list *fields);
