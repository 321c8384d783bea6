/* Comparing, splitting and parsing strings. Nothing here depends on the locale. */
#pragma once

#include <string.h>
#include <sys/types.h>

#include "base/macros.h"

/* NULL equals nothing, not even NULL. */
static inline bool text_equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

/* What follows the prefix, or NULL if text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
bool text_is_number(const char *text);
/* Whether word is a whole item of a list such as "rw,cpu,cpuacct". */
bool text_list_has(const char *list, const char *separators, const char *word);

/* These cut the text in place, advance the cursor, and return NULL at the end. */
char *text_next_line(char **cursor);
char *text_next_word(char **cursor);

/*
 * Where the value starts in text made of "key value" or "key: value" lines, or NULL. The key must
 * match whole: oom_kill is not oom_kill_disable.
 */
const char *text_find_key(const char *text, const char *key);

/* The whole string must be a decimal number: -EINVAL if it is not, -ERANGE if it does not fit. */
int parse_u64(const char *text, uint64_t *number);
int parse_i64(const char *text, int64_t *number);
/* As above, and greater than zero. */
int parse_pid(const char *text, pid_t *pid);
/* Reads the digits at *cursor, after any blanks, and leaves the cursor behind them. */
int scan_u64(const char **cursor, uint64_t *number);

/* Whether `typed` looks like a slip for `name`: a few edits away, or a good part of it. */
bool text_is_near(const char *typed, const char *name);

/* Whether path is `top` or lies beneath it, by whole components. Both are absolute and tidy. */
bool path_is_within(const char *path, const char *top);
