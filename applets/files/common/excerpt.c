#include "applets/files/common/excerpt.h"

#include <ctype.h>

#include "base/text.h"
#include "base/units.h"
#include "output/content.h"

enum {
    USUAL_LINES = 10
};

bool excerpt_is_short_count(const char *word)
{
    return word[0] == '-' && isdigit((unsigned char)word[1]);
}

static int parse_count(struct invocation *call, const struct given_option *option,
                       struct excerpt *excerpt)
{
    const char *text = option->value;
    excerpt->in_bytes = option->key == 'c';
    excerpt->sign = *text == '+' || *text == '-' ? *text++ : '\0';
    /* To the standard tools, kB and MB are powers of 1000, and b is 512. */
    bool is_other_unit = tolower((unsigned char)text[MAX(strlen(text), 1) - 1]) == 'b' &&
                         !text_ends_with(text, "iB");
    if (is_other_unit || parse_size(text, &excerpt->count) < 0)
        return usage_error(call, "-%c needs a count, like 20, +20 or 4K, not '%s'", option->key,
                           option->value);
    return 0;
}

int excerpt_parse(struct invocation *call, struct excerpt *excerpt)
{
    *excerpt = (struct excerpt){.count = USUAL_LINES, .letters = ""};
    VEC_FOREACH (word, &call->operands) {
        if (word != call->operands.items || !excerpt_is_short_count(*word)) {
            VEC_PUSH(&excerpt->paths, *word);
            continue;
        }
        excerpt->letters = *word + 1;
        if (scan_u64(&excerpt->letters, &excerpt->count) < 0)
            return usage_error(call, "%s is too large a count", *word);
    }
    if (excerpt->paths.count == 0)
        VEC_PUSH(&excerpt->paths, "-");
    excerpt->has_headings = excerpt->paths.count > 1;
    VEC_PUSH(&excerpt->paths, NULL);
    excerpt->paths.count--;
    VEC_FOREACH (option, &call->options) {
        if (option->key == 'q' || option->key == 'v')
            excerpt->has_headings = option->key == 'v';
        if ((option->key == 'n' || option->key == 'c') && parse_count(call, option, excerpt) < 0)
            return -EINVAL;
    }
    return 0;
}

void excerpt_free(struct excerpt *excerpt)
{
    VEC_FREE(&excerpt->paths);
}

void excerpt_heading(struct excerpt *excerpt, struct output *out, const char *name)
{
    if (!excerpt->has_headings)
        return;
    if (excerpt->has_printed_heading)
        output_newline(out);
    output_line(out, "==> %s <==", name);
    excerpt->has_printed_heading = true;
}

/* Returns the length of the first *left units, and counts them off. */
static size_t pass_units(const char *bytes, size_t length, bool in_bytes, uint64_t *left)
{
    size_t at = in_bytes ? MIN(length, *left) : 0;
    *left -= at;
    for (; !in_bytes && *left > 0; --*left) {
        const char *end = memchr(bytes + at, '\n', length - at);
        if (!end)
            return length;
        at = (size_t)(end + 1 - bytes);
    }
    return at;
}

void excerpt_from_start(const struct excerpt *excerpt, struct input *input, enum excerpt_side side)
{
    AUTO(content_stream_end) struct content_stream stream = {.out = input->session->out};
    char bytes[INPUT_CHUNK];
    uint64_t left = excerpt->count;
    if (side == EXCERPT_AFTER && excerpt->in_bytes && input->is_stored &&
        input_seek(input, (off_t)MIN(left, (uint64_t)input->status.st_size), SEEK_SET) >= 0)
        left = 0;
    for (ssize_t length; (left > 0 || side == EXCERPT_AFTER) &&
                         (length = input_read(input, bytes, sizeof(bytes))) > 0;) {
        size_t cut = pass_units(bytes, (size_t)length, excerpt->in_bytes, &left);
        if (side == EXCERPT_BEFORE) {
            content_stream_add(&stream, bytes, cut);
            input_unread(input, (size_t)length - cut);
        } else {
            content_stream_add(&stream, bytes + cut, (size_t)length - cut);
        }
    }
}

/* Returns where the last *left lines start, and counts them off; 0 if there are fewer. */
static size_t pass_lines_back(const char *bytes, size_t length, bool is_end, uint64_t *left)
{
    if (*left == 0)
        return length;
    /* The newline that ends the input starts no line. */
    length -= is_end && length > 0;
    for (const char *found; (found = memrchr(bytes, '\n', length));) {
        length = (size_t)(found - bytes);
        if (--*left == 0)
            return length + 1;
    }
    return 0;
}

/* So the end of a large log costs no more than that of a small one. */
static bool seek_to_last(const struct excerpt *excerpt, struct input *input)
{
    off_t size = input->status.st_size;
    off_t start = excerpt->in_bytes ? size - (off_t)MIN(excerpt->count, (uint64_t)size) : size;
    char bytes[INPUT_CHUNK];
    for (uint64_t left = excerpt->in_bytes ? 0 : excerpt->count; left > 0 && start > 0;) {
        size_t length = (size_t)MIN(start, INPUT_CHUNK);
        bool is_end = start == size;
        start -= (off_t)length;
        if (input_seek(input, start, SEEK_SET) < 0 ||
            input_read(input, bytes, length) != (ssize_t)length) {
            input_seek(input, 0, SEEK_SET);
            return false;
        }
        start += (off_t)pass_lines_back(bytes, length, is_end, &left);
    }
    return input_seek(input, start, SEEK_SET) >= 0;
}

static void drop_all_but_last(const struct excerpt *excerpt, struct buffer *held,
                              struct content_stream *dropped)
{
    uint64_t left = excerpt->count;
    size_t cut = excerpt->in_bytes ? held->length - MIN(held->length, left)
                                   : pass_lines_back(held->data, held->length, true, &left);
    if (dropped)
        content_stream_add(dropped, held->data, cut);
    memmove(held->data, held->data + cut, held->length - cut);
    buffer_set_length(held, held->length - cut);
}

void excerpt_from_end(const struct excerpt *excerpt, struct input *input, enum excerpt_side side)
{
    if (side == EXCERPT_AFTER && input->is_stored && seek_to_last(excerpt, input)) {
        input_print_rest(input);
        return;
    }
    AUTO(content_stream_end) struct content_stream stream = {.out = input->session->out};
    AUTO_BUFFER struct buffer held = {0};
    ssize_t length;
    size_t kept = 0;
    do {
        length = input_read_more(input, &held);
        if (length > 0 && held.length < 2 * kept)
            continue;
        drop_all_but_last(excerpt, &held, side == EXCERPT_BEFORE ? &stream : NULL);
        kept = held.length;
        if (kept > INPUT_HELD_MAX)
            length = session_complain(input->session, input->name, FILES_TOO_LONG);
    } while (length > 0);
    if (side == EXCERPT_BEFORE)
        input_unread(input, held.length);
    else if (length == 0)
        content_stream_add(&stream, held.data, held.length);
}
