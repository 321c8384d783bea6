#include "trace/probes/failures/complaints.h"

#include <ctype.h>
#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

static bool has_any(const char *line, const char *const *phrases)
{
    while (*phrases && !strcasestr(line, *phrases))
        phrases++;
    return *phrases != NULL;
}

#define HAS_ANY(line, ...) has_any(line, (const char *const[]){__VA_ARGS__, NULL})

static bool is_in_name(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '-';
}

static bool has_word(const char *line, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = line; length > 0 && (at = strstr(at, word)); at++) {
        const char *end = at + length;
        bool goes_on = is_in_name(*end) || *end == '/' || (*end == '.' && is_in_name(end[1]));
        if (!goes_on && (at == line || !(is_in_name(at[-1]) || at[-1] == '.')))
            return true;
    }
    return false;
}

bool line_names_error(const char *line, int error)
{
    const char *symbol = strerrorname_np(error), *words = strerrordesc_np(error);
    if ((symbol && has_word(line, symbol)) || (words && strcasestr(line, words)))
        return true;
    /* musl, the JVM, Python and SQLite have words of their own for these. */
    return (error == ENOMEM && HAS_ANY(line, "out of memory", "OutOfMemory", "MemoryError")) ||
           ((error == EACCES || error == EROFS) && HAS_ANY(line, "readonly database")) ||
           (error == EACCES && HAS_ANY(line, "AccessDenied")) ||
           (error == EADDRINUSE && HAS_ANY(line, "address in use"));
}

bool line_complains_of(const char *line, const char *path)
{
    return has_word(line, basename(path)) &&
           HAS_ANY(line, "no such", "not found", "NotFound", "NoSuchFile", "ENOENT", "not exist",
                   "n't", "cannot", "could not", "unable", "fail", "error", "fatal", "missing",
                   "waiting", "denied", "refused", "exists", "locked");
}

bool line_is_plain_complaint(const char *line)
{
    return !strstr(line, " /") && !strstr(line, "'/") && !strstr(line, "\"/") &&
           HAS_ANY(line, "failed to", "cannot", "can't", "could not", "unable to", "missing",
                   "not found", "no such file", "waiting for", "retrying", "fatal", "error:");
}

bool line_quotes_request(const char *line, const char *path)
{
    const char *request = strstr(line, "GET /") ?: strstr(line, "HEAD /");
    if (!request)
        return false;
    const char *target = strchr(request, '/');
    AUTO_FREE char *asked = xstrndup(target, strcspn(target, " ?\""));
    return text_equal(basename(asked), basename(path));
}

bool line_shrugs(const char *line)
{
    return HAS_ANY(line, "optional", "using default", "using the default", "skipping", "ignoring",
                   "ignored", "falling back", "fall back", "fallback", "cache miss");
}

bool line_is_not_found_reply(const char *line)
{
    return text_after(line, "HTTP/1.1 404") || text_after(line, "HTTP/1.0 404");
}
