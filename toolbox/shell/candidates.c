#include "shell/candidates.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/options.h"
#include "collect/files/browse.h"
#include "container/targets.h"
#include "shell/builtins.h"
#include "shell/filters.h"
#include "shell/tool.h"
#include "shell/view/busybox.h"

/* Put at the cursor, so that the lexer always finds a word there. */
#define CURSOR_MARK "%"

struct search {
    const struct shell *shell;
    struct candidates *found;
    struct field_list before; /* the command's words before the cursor's */
    bool follows_pipe;
    bool names_host_file;
};

void candidates_free(struct candidates *candidates)
{
    string_list_free(&candidates->words);
    free(TAKE_POINTER(candidates->typed));
}

static void offer(struct search *search, const char *prefix, const char *word, const char *suffix)
{
    AUTO_FREE char *whole = xasprintf("%s%s%s", prefix, word, suffix);
    if (text_after(whole, search->found->typed))
        VEC_PUSH(&search->found->words, TAKE_POINTER(whole));
}

static void offer_commands(struct search *search)
{
    const struct applet_set *applets = search->shell->applets;
    for (size_t i = 0; i < applets->count; i++) {
        offer(search, "", applets->items[i]->name, "");
        for (const char *const *alias = applets->items[i]->aliases; alias && *alias; alias++)
            offer(search, "", *alias, "");
    }
    for (const struct builtin *const *builtin = builtins; *builtin; builtin++)
        offer(search, "", (*builtin)->about.name, "");
    for (const char *const *filter = filter_names; search->follows_pipe && *filter; filter++)
        offer(search, "", *filter, "");
    AUTO(string_list_free) struct string_list tools = {0};
    if (busybox_check(NULL) == 0)
        tool_list_names(&tools);
    VEC_FOREACH (tool, &tools)
        offer(search, "", *tool, "");
}

static void offer_options(struct search *search, const struct option_spec *options)
{
    for (const struct option_spec *option = options; option && option->key; option++) {
        if (option->key > 0 && option->key < LONG_ONLY)
            offer(search, "-", (char[]){(char)option->key, '\0'}, "");
        if (option->name)
            offer(search, "--", option->name, "");
    }
}

static void offer_targets(struct search *search)
{
    AUTO(container_list_free) struct container_list containers = {0};
    containers_discover(search->shell->host, NULL, &containers);
    VEC_FOREACH (container, &containers)
        if (container_is_live(container) && !container->is_pause)
            offer(search, "", container->name, "");
}

static void list_container_folder(const struct shell *shell, const char *path,
                                  struct folder_listing *listing)
{
    browse_list_folder(&shell->target, shell->directory, path, listing, &(struct error){0});
}

static void list_host_folder(const char *path, struct folder_listing *listing)
{
    AUTO_CLOSEDIR DIR *folder = NULL;
    if (directory_open(AT_FDCWD, path, &folder) < 0)
        return;
    for (struct dirent *entry; (entry = directory_next(folder));)
        VEC_PUSH(listing, {.name = xstrdup(entry->d_name), .is_folder = entry->d_type == DT_DIR});
}

static void offer_pids(struct search *search)
{
    AUTO(folder_listing_free) struct folder_listing listing = {0};
    list_container_folder(search->shell, "/proc", &listing);
    VEC_FOREACH (entry, &listing)
        if (text_is_number(entry->name))
            offer(search, "", entry->name, "");
}

static void offer_paths(struct search *search, bool only_folders)
{
    const char *typed = search->found->typed;
    const char *slash = strrchr(typed, '/');
    const char *name = slash ? slash + 1 : typed;
    AUTO_FREE char *folder = xstrndup(typed, (size_t)(name - typed));
    AUTO(folder_listing_free) struct folder_listing listing = {0};
    if (search->names_host_file)
        list_host_folder(slash ? folder : ".", &listing);
    else
        list_container_folder(search->shell, slash ? folder : ".", &listing);
    if (text_equal(name, ".."))
        offer(search, folder, name, "/");
    VEC_FOREACH (entry, &listing)
        if ((entry->is_folder || !only_folders) && (*entry->name != '.' || *name == '.'))
            offer(search, folder, entry->name, entry->is_folder ? "/" : "");
}

/* The argument's name, if the word is an option that wants the next word as its value. */
static const char *wanted_argument(const struct applet *applet, const char *word)
{
    for (const struct option_spec *option = applet->options; option && option->key; option++)
        if (option->argument && *option->argument != '[' && word[0] == '-' &&
            (word[1] == '-' ? text_equal(word + 2, option->name)
                            : word[strlen(word) - 1] == option->key))
            return option->argument;
    return NULL;
}

static void offer_for_applet(struct search *search, const struct applet *applet, const char *last)
{
    const char *argument = wanted_argument(applet, last);
    if (argument) {
        if (strstr(argument, "PID"))
            offer_pids(search);
    } else if (*search->found->typed == '-') {
        offer_options(search, applet->options);
        offer_options(search, common_options);
    } else if (applet->operand_kind == OPERANDS_PIDS) {
        offer_pids(search);
    } else if (applet->operand_kind == OPERANDS_PATHS) {
        offer_paths(search, false);
    }
}

static void offer_for_command(struct search *search)
{
    const struct field *words = search->before.items;
    size_t count = search->before.count;
    if (count > 0 && text_equal(words->text, "watch")) {
        size_t start = 1;
        while (start < count && *words[start].text == '-')
            start += wanted_argument(&watch_builtin.about, words[start].text) ? 2 : 1;
        if (start <= count && (start < count || *search->found->typed != '-')) {
            words += start;
            count -= start;
        }
    }
    const char *name = count ? words->text : NULL;
    const struct builtin *builtin = builtin_find(name);
    const struct applet *applet = builtin ? &builtin->about
                                  : name  ? applet_find(search->shell->applets, name)
                                          : NULL;
    if (!name || text_equal(name, "help"))
        offer_commands(search);
    else if (text_equal(name, "target"))
        offer_targets(search);
    else if (text_equal(name, "cd"))
        offer_paths(search, true);
    else if (applet)
        offer_for_applet(search, applet, words[count - 1].text);
    else if (is_tool(name) && !(search->follows_pipe && is_filter(name)))
        offer_paths(search, false);
}

static int lex_to_cursor(const char *line, struct token_list *tokens, char *open_quote)
{
    int result = SYNTAX_UNFINISHED;
    for (const char *const *quote = STRINGS("", "'", "\""); *quote && result == SYNTAX_UNFINISHED;
         quote++) {
        AUTO_FREE char *closed = xasprintf("%s%s%s", line, CURSOR_MARK, *quote);
        token_list_free(tokens);
        result = shell_lex(closed, tokens, NULL);
        *open_quote = **quote;
    }
    return result;
}

/* Returns whether the line ends in a word of a command of ours. */
static bool read_context(struct search *search, const struct token_list *tokens)
{
    const struct variables *variables = &search->shell->variables;
    bool is_word = false;
    bool awaits_file = false;
    VEC_FOREACH (token, tokens) {
        is_word = token->kind == TOKEN_WORD;
        search->names_host_file = awaits_file;
        awaits_file = token->kind == TOKEN_REDIRECT && redirect_names_file(token->mode);
        if (is_word && word_expand(&token->word, variables, false, &search->before, NULL) < 0)
            return false;
        if (!is_word && token->kind != TOKEN_REDIRECT) {
            field_list_free(&search->before);
            search->follows_pipe = token->kind == TOKEN_PIPE;
        }
    }
    return is_word &&
           text_ends_with(search->before.items[search->before.count - 1].text, CURSOR_MARK);
}

static void sort_uniquely(struct string_list *words)
{
    size_t kept = 0;
    string_list_sort(words);
    VEC_FOREACH (word, words) {
        if (kept > 0 && text_equal(words->items[kept - 1], *word))
            free(*word);
        else
            words->items[kept++] = *word;
    }
    words->count = kept;
}

void candidates_find(const struct shell *shell, const char *line, struct candidates *candidates)
{
    AUTO(token_list_free) struct token_list tokens = {0};
    struct search search = {.shell = shell, .found = candidates};
    if (!text_ends_with(line, "\\") && lex_to_cursor(line, &tokens, &candidates->open_quote) == 0 &&
        read_context(&search, &tokens)) {
        struct field last = search.before.items[--search.before.count];
        free(last.pattern);
        last.text[strlen(last.text) - strlen(CURSOR_MARK)] = '\0';
        candidates->typed = last.text;
        if (search.names_host_file)
            offer_paths(&search, false);
        else
            offer_for_command(&search);
        sort_uniquely(&candidates->words);
    }
    field_list_free(&search.before);
}
