/*
 * readline's idea of a word and its quotes is not the lexer's. So each match is whatever readline
 * takes for the word, as it stands, with the quoted remainder after it.
 */
#include "shell/complete.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include <readline/readline.h>

#include "base/alloc.h"
#include "base/text.h"
#include "output/escape.h"
#include "shell/candidates.h"

/* readline's hooks take no context. */
static const struct shell *attached;
static struct candidates current;

static char *extend(const char *text, const char *word, size_t length, bool is_whole)
{
    struct buffer match = {0};
    size_t typed = strlen(current.typed);
    buffer_add_text(&match, text);
    shell_quote(&match, word + typed, MAX(length, typed) - typed, current.open_quote);
    if (is_whole && current.open_quote && !text_ends_with(word, "/"))
        buffer_add_char(&match, current.open_quote);
    return buffer_take(&match);
}

/* The words are sorted, so what the first and the last share, all do. */
static size_t common_length(const struct string_list *words)
{
    const char *first = words->items[0];
    const char *last = words->items[words->count - 1];
    size_t length = 0;
    while (first[length] && first[length] == last[length])
        length++;
    while (length > 0 && (first[length] & 0xc0) == 0x80)
        length--;
    return length;
}

static char **find_matches(const char *text, int start, int end)
{
    (void)start;
    rl_attempted_completion_over = 1;
    AUTO_FREE char *line = xstrndup(rl_line_buffer, (size_t)end);
    candidates_free(&current);
    candidates_find(attached, line, &current);
    const struct string_list *words = &current.words;
    if (words->count == 0)
        return NULL;
    char **matches = xcalloc(words->count + 2, sizeof(*matches));
    matches[0] = extend(text, words->items[0], common_length(words), words->count == 1);
    for (size_t i = 0; i < words->count && words->count > 1; i++)
        matches[i + 1] = extend(text, words->items[i], strlen(words->items[i]), true);
    rl_completion_suppress_append = text_ends_with(words->items[0], "/");
    return matches;
}

static void list_matches(void)
{
    AUTO(string_list_free) struct string_list labels = {0};
    const char *slash = strrchr(current.typed, '/');
    size_t folder_length = slash ? (size_t)(slash + 1 - current.typed) : 0;
    string_list_add(&labels, "");
    int longest = 0;
    VEC_FOREACH (word, &current.words) {
        struct buffer label = {0};
        escape_text(&label, *word + folder_length, strlen(*word + folder_length));
        longest = MAX(longest, (int)text_width(label.data, label.length));
        VEC_PUSH(&labels, buffer_take(&label));
    }
    VEC_PUSH(&labels, NULL);
    rl_display_match_list(labels.items, (int)current.words.count, longest);
}

/* A signal, such as Ctrl-C's, means no. readline's own reader would go on waiting. */
static int read_answer(FILE *keyboard)
{
    unsigned char key;
    struct pollfd input = {.fd = fileno(keyboard), .events = POLLIN};
    return !rl_pending_signal() && poll(&input, 1, -1) > 0 && read(input.fd, &key, 1) == 1 ? key
                                                                                           : 'n';
}

/* readline leaves this question to a hook that shows the matches. */
static bool wants_all(int count)
{
    if (rl_completion_query_items <= 0 || count < rl_completion_query_items)
        return true;
    rl_crlf();
    fprintf(rl_outstream, "Display all %d possibilities? (y or n)", count);
    fflush(rl_outstream);
    int key = rl_read_key();
    return key == 'y' || key == 'Y' || key == ' ';
}

static void show_matches(char **matches, int count, int longest)
{
    (void)matches, (void)longest;
    /* In callback mode, readline's pager takes every answer for a yes without reading it. */
    RL_UNSETSTATE(RL_STATE_CALLBACK);
    rl_getc_function = read_answer;
    if (wants_all(count))
        list_matches();
    else
        rl_crlf();
    rl_getc_function = rl_getc;
    RL_SETSTATE(RL_STATE_CALLBACK);
    rl_forced_update_display();
}

void completion_attach(const struct shell *shell)
{
    attached = shell;
    candidates_free(&current);
    rl_attempted_completion_function = find_matches;
    rl_completion_display_matches_hook = show_matches;
}
