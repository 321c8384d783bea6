#include "output/markdown.h"

#include <ctype.h>

#include "base/alloc.h"
#include "output/escape.h"

static size_t longest_backtick_run(const char *text)
{
    size_t longest = 0;
    for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
        longest = MAX(longest, strspn(at, "`"));
    return longest;
}

void markdown_code(struct output *out, const char *text)
{
    AUTO_BUFFER struct buffer fence = {0};
    buffer_repeat(&fence, '`', longest_backtick_run(text) + 1);
    /* A reader takes one space off each end, and an empty span is not one. */
    const char *padding = fence.length > 1 || !*text || *text == ' ' ? " " : "";
    output_text(out, "%s%s%s%s%s", fence.data, padding, text, padding, fence.data);
}

/* Trackers find addresses, mentions and ticket numbers after they have removed the backslashes. */
static bool would_be_linked(const char *word)
{
    return strpbrk(word, "@#") || strstr(word, "://") || strcasestr(word, "www.");
}

static void write_word(struct output *out, const char *word)
{
    AUTO_BUFFER struct buffer escaped = {0};
    for (const char *at = word; *at; at++) {
        bool is_inside_word =
            at > word && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]);
        if (strchr("\\`*[]<>&|~$", *at) || (*at == '_' && !is_inside_word))
            buffer_add_char(&escaped, '\\');
        buffer_add_char(&escaped, *at);
    }
    output_text(out, "%s", buffer_text(&escaped));
}

void markdown_text(struct output *out, const char *text)
{
    AUTO_BUFFER struct buffer safe = {0};
    escape_text(&safe, text, strlen(text));
    for (const char *at = buffer_text(&safe); *at;) {
        size_t length = strcspn(at, " ") ?: 1;
        AUTO_FREE char *word = xstrndup(at, length);
        (would_be_linked(word) ? markdown_code : write_word)(out, word);
        at += length;
    }
}

void markdown_block(struct output *out, int indent, const struct string_list *lines)
{
    size_t backticks = 3;
    VEC_FOREACH (line, lines)
        backticks = MAX(backticks, longest_backtick_run(*line) + 1);
    AUTO_BUFFER struct buffer fence = {0};
    buffer_repeat(&fence, '`', backticks);
    output_line(out, "%*s%stext", indent, "", fence.data);
    VEC_FOREACH (line, lines) {
        /* Stack traces are indented with tabs, which would be escaped. */
        size_t tabs = strspn(*line, "\t");
        output_line(out, "%*s%s", indent + (int)tabs * 4, "", *line + tabs);
    }
    output_line(out, "%*s%s", indent, "", fence.data);
}
