#include "cli/files/matcher.h"

#include <ctype.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/buffer.h"

#define BASIC_SPECIALS "\\.[*^$"
#define EXTENDED_SPECIALS BASIC_SPECIALS "+?{}()|"

/* The GNU interface, since regcomp() refuses patterns that grep takes, such as -E '{"level'. */
static int compile(const struct matcher *matcher, const char *text, struct pattern *pattern,
                   struct error *err)
{
    bool is_extended = matcher->syntax == PATTERN_EXTENDED;
    bool is_literal = matcher->syntax == PATTERN_FIXED ||
                      !strpbrk(text, is_extended ? EXTENDED_SPECIALS : BASIC_SPECIALS);
    if (is_literal && !matcher->ignores_case) {
        *pattern = (struct pattern){.literal = xstrdup(text), .length = strlen(text)};
        return 0;
    }
    AUTO_BUFFER struct buffer source = {0};
    for (const char *at = text; *at; at++) {
        if (matcher->syntax == PATTERN_FIXED && strchr(BASIC_SPECIALS, *at))
            buffer_add_char(&source, '\\');
        buffer_add_char(&source, *at);
    }
    re_set_syntax((is_extended ? RE_SYNTAX_EGREP : RE_SYNTAX_GREP) |
                  (matcher->ignores_case ? RE_ICASE : 0));
    pattern->regex.fastmap = xcalloc(UCHAR_MAX + 1, 1);
    const char *problem = re_compile_pattern(buffer_text(&source), source.length, &pattern->regex);
    return problem ? error_set(err, STATUS_USAGE, "'%s': %s", text, problem) : 0;
}

int matcher_add(struct matcher *matcher, const char *text, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    int result = 0;
    for (char *rest = copy; rest && result == 0;)
        result = compile(matcher, strsep(&rest, "\n"), VEC_ADD(matcher), err);
    return result;
}

void matcher_free(struct matcher *matcher)
{
    VEC_FOREACH (pattern, matcher) {
        if (pattern->literal)
            free(pattern->literal);
        else
            regfree(&pattern->regex);
    }
    free(matcher->items);
}

static bool search(struct pattern *pattern, const char *line, size_t length, size_t from,
                   struct span *match)
{
    if (pattern->literal) {
        const char *found = memmem(line + from, length - from, pattern->literal, pattern->length);
        if (found)
            *match =
                (struct span){(size_t)(found - line), (size_t)(found - line) + pattern->length};
        return found;
    }
    regoff_t size = (regoff_t)length;
    regoff_t start =
        re_search(&pattern->regex, line, size, (regoff_t)from, size - (regoff_t)from, NULL);
    if (start < 0)
        return false;
    regoff_t end = start + re_match(&pattern->regex, line, size, start, NULL);
    *match = (struct span){(size_t)start, (size_t)end};
    return true;
}

static bool is_word_byte(const char *line, size_t length, size_t at)
{
    return at < length && (isalnum((unsigned char)line[at]) || line[at] == '_');
}

/* The longest match may end inside a word where a shorter one does not. */
static bool fit_to_word(struct pattern *pattern, const char *line, size_t length,
                        struct span *match)
{
    if (match->start > 0 && is_word_byte(line, length, match->start - 1))
        return false;
    while (is_word_byte(line, length, match->end)) {
        if (pattern->literal || match->end == match->start)
            return false;
        pattern->regex.not_eol = 1;
        regoff_t shorter =
            re_match(&pattern->regex, line, (regoff_t)match->end - 1, (regoff_t)match->start, NULL);
        pattern->regex.not_eol = 0;
        if (shorter <= 0)
            return false;
        match->end = match->start + (size_t)shorter;
    }
    return true;
}

static bool find_one(const struct matcher *matcher, struct pattern *pattern, const char *line,
                     size_t length, size_t from, struct span *match)
{
    for (; from <= length && search(pattern, line, length, from, match); from = match->start + 1) {
        if (matcher->whole_lines)
            return match->start == 0 && match->end == length;
        if (!matcher->whole_words || fit_to_word(pattern, line, length, match))
            return true;
    }
    return false;
}

bool matcher_find(struct matcher *matcher, const char *line, size_t length, size_t from,
                  struct span *match)
{
    bool is_found = false;
    VEC_FOREACH (pattern, matcher) {
        struct span own;
        if (!find_one(matcher, pattern, line, length, from, &own))
            continue;
        if (!is_found || own.start < match->start ||
            (own.start == match->start && own.end > match->end))
            *match = own;
        is_found = true;
    }
    return is_found;
}
