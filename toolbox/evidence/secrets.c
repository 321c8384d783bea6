#include "evidence/secrets.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/text.h"

#define MASK "***"

enum {
    TOKEN_LENGTH_MIN = 20
};

/* Where the first word that announces a secret ends, or NULL. */
static const char *after_secret_term(const char *word)
{
    static const char *const terms[] = {"pass",       "pwd",    "secret", "token",   "key", "auth",
                                        "credential", "cookie", "bearer", "private", "dsn"};
    const char *first = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(terms); i++) {
        const char *found = strcasestr(word, terms[i]);
        if (found && (!first || found < first))
            first = found + strlen(terms[i]);
    }
    return first;
}

static bool looks_random(const char *text)
{
    size_t run = 0;
    size_t digits = 0;
    for (const char *at = text;; at++) {
        if (isalnum((unsigned char)*at)) {
            run++;
            digits += isdigit((unsigned char)*at) != 0;
            continue;
        }
        if (run >= TOKEN_LENGTH_MIN && digits > 0)
            return true;
        if (!*at)
            return false;
        run = digits = 0;
    }
}

/* These take a password after -p, -a or -u, which mean something harmless to most programs. */
static bool has_short_secrets(const char *command)
{
    static const char *const programs[] = {"mysql", "mariadb", "redis", "curl", "sshpass", "mongo"};
    for (size_t i = 0; i < ARRAY_LENGTH(programs); i++)
        if (strstr(command, programs[i]))
            return true;
    return false;
}

/* How much of the word may stay. Sets `hides_next` if the words after it are its value. */
static size_t harmless_length(const char *word, bool short_secrets, bool *hides_next)
{
    size_t length = strlen(word);
    const char *term = after_secret_term(word);
    size_t name = strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    size_t kept = length;
    *hides_next = true;
    if (short_secrets && word[0] == '-' && word[1] && strchr("pau", word[1]))
        kept = 2;
    else if (name > 0 && word[name] == '=')
        kept = name + 1;
    else if (term && strpbrk(term, "=:"))
        kept = (size_t)(strpbrk(term, "=:") - word) + 1;
    else
        *hides_next = (term && !strchr(word, '/')) || text_equal(word, "Basic");

    /* user:password@host, with a scheme or without */
    const char *start = strstr(word, "://") ? strstr(word, "://") + 3 : word;
    const char *colon = strchr(start, ':');
    if (colon && strchr(colon, '@'))
        kept = MIN(kept, (size_t)(colon - word) + 1);
    if (word[0] != '/' && looks_random(word)) {
        size_t flag = word[0] == '-' && strchr(word, '=') ? strcspn(word, "=") + 1 : 0;
        kept = MIN(kept, flag);
    }
    return kept;
}

char *mask_secrets(const char *command)
{
    bool short_secrets = has_short_secrets(command);
    AUTO_FREE char *copy = xstrdup(command);
    struct buffer masked = {0};
    bool is_hiding = false;
    bool is_value_due = false;
    for (char *cursor = copy, *word; (word = strsep(&cursor, " "));) {
        /* A value with spaces arrives as several words, so it runs to the next option. */
        if (is_hiding && (word[0] != '-' || (is_value_due && word[1] != '-'))) {
            if (is_value_due)
                buffer_add_text(&masked, " " MASK);
            is_value_due = false;
            continue;
        }
        size_t kept = harmless_length(word, short_secrets, &is_hiding);
        is_value_due = is_hiding && !word[kept];
        buffer_printf(&masked, "%s%.*s%s", word == copy ? "" : " ", (int)kept, word,
                      word[kept] ? MASK : "");
    }
    return buffer_take(&masked);
}

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static bool is_secret_name(const char *name, size_t length)
{
    static const char *const endings[] = {
        "password", "passwd", "pass",          "passphrase", "pwd",         "secret", "token",
        "key",      "auth",   "authorization", "credential", "credentials", "cookie", "dsn"};
    for (size_t i = 0; i < ARRAY_LENGTH(endings); i++)
        if (length >= strlen(endings[i]) &&
            strncasecmp(name + length - strlen(endings[i]), endings[i], strlen(endings[i])) == 0)
            return true;
    return false;
}

/* Where the secret starts that this word announces, or NULL. */
static const char *announced_value(const char *word, size_t length)
{
    const char *after = word + length;
    if (*after == ' ' && (strncasecmp(word, "Bearer ", 7) == 0 || text_after(word, "Basic ")))
        return after + 1;
    if (text_after(after, "://")) {
        const char *colon = after + 3 + strcspn(after + 3, ":@/ ");
        return *colon == ':' && colon[strcspn(colon, "@ ")] == '@' ? colon + 1 : NULL;
    }
    if (!is_secret_name(word, length))
        return NULL;
    const char *sign = after + strspn(after, "\\\"' ");
    if (*sign == '=' || *sign == ':')
        return sign + 1 + strspn(sign + 1, "=>\\\"' ");
    bool is_password = strncasecmp(after - MIN(length, 8), "password", 8) == 0;
    return *after == ' ' && (*word == '-' || (is_password && sign > after + 1)) ? sign : NULL;
}

static size_t value_length(const char *value, bool is_in_url)
{
    if (is_in_url)
        return (size_t)((const char *)memrchr(value, '@', strcspn(value, " ")) - value);
    if (value[-1] == '"' || value[-1] == '\'')
        return (size_t)(strchrnul(value, value[-1]) - value);
    const char *scheme_end = text_after(value, "Bearer ") ?: text_after(value, "Basic ") ?: value;
    return (size_t)(scheme_end - value) + strcspn(scheme_end, " \t");
}

char *mask_secrets_in_line(const char *line)
{
    struct buffer masked = {0};
    for (const char *at = line; *at;) {
        size_t length = strspn(at, NAME_CHARACTERS);
        AUTO_FREE char *word = xstrndup(at, length);
        bool is_in_path = at > line && at[-1] == '/';
        const char *value = length && !is_in_path ? announced_value(at, length) : NULL;
        if (value && *value) {
            buffer_printf(&masked, "%.*s" MASK, (int)(value - at), at);
            at = value + value_length(value, text_after(at + length, "://"));
        } else if (!is_in_path && !text_after(word, "_Z") && looks_random(word)) {
            buffer_add_text(&masked, MASK);
            at += length;
        } else {
            buffer_add(&masked, at, length ?: 1);
            at += length ?: 1;
        }
    }
    return buffer_take(&masked);
}

char *mask_secrets_in_path(const char *path)
{
    /* A URL, a PEM key, JSON, or any other text of several lines. */
    static const char *const starts[] = {"://", "-----BEGIN", "{\"", "{ ", "\n"};
    if (!path)
        return NULL;
    size_t kept = strlen(path);
    for (size_t i = 0; i < ARRAY_LENGTH(starts); i++) {
        const char *found = strstr(path, starts[i]);
        if (found)
            kept = MIN(kept, (size_t)(found - path) + strlen(starts[i]));
    }
    return xasprintf("%.*s%s", (int)kept, path, path[kept] ? MASK : "");
}

char *mask_optional_line(const char *line)
{
    AUTO_FREE char *trimmed = xstrdup(line ?: "");
    for (size_t length = strlen(trimmed);
         length > 0 && isspace((unsigned char)trimmed[length - 1]);)
        trimmed[--length] = '\0';
    return *trimmed ? mask_secrets_in_line(trimmed) : NULL;
}
