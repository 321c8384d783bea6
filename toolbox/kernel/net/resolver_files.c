#include "kernel/net/resolver_files.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/units.h"

/* glibc's defaults and ceilings. */
enum {
    DEFAULT_TIMEOUT_SECONDS = 5,
    DEFAULT_ATTEMPTS = 2,
    NDOTS_MAX = 15,
    TIMEOUT_SECONDS_MAX = 30,
    ATTEMPTS_MAX = 5,
};

static void add_server(char *word, struct resolver_settings *settings)
{
    struct name_server server = {.endpoint.port = DNS_PORT};
    char *address = strsep(&word, "%");
    snprintf(server.interface, sizeof(server.interface), "%s", word ?: "");
    if (!address || settings->server_count == NAME_SERVERS_MAX)
        return;
    bool is_lost = text_ends_with(address, "\r");
    address[strlen(address) - is_lost] = '\0';
    if (address_parse(address, &server.endpoint.address) < 0)
        return;
    if (!is_lost)
        settings->servers[settings->server_count++] = server;
    else if (!settings->lost_server.endpoint.port)
        settings->lost_server = server;
}

static bool option_number(const char *word, const char *prefix, uint64_t *number)
{
    const char *digits = text_after(word, prefix);
    return digits && scan_u64(&digits, number) == 0;
}

static void apply_option(const char *word, struct resolver_settings *settings)
{
    uint64_t number;
    if (option_number(word, "ndots:", &number))
        settings->ndots = MIN(number, NDOTS_MAX);
    else if (option_number(word, "timeout:", &number))
        settings->timeout_usec = MIN(MAX(number, 1), TIMEOUT_SECONDS_MAX) * USEC_PER_SEC;
    else if (option_number(word, "attempts:", &number))
        settings->attempts = MIN(MAX(number, 1), ATTEMPTS_MAX);
    else if (text_equal(word, "use-vc"))
        settings->uses_tcp = true;
}

static void parse_line(char *line, struct resolver_settings *settings)
{
    /* A keyword counts only at the very start of a line. */
    const char *keyword = *line == ' ' || *line == '\t' ? NULL : text_next_word(&line);
    bool is_domain = text_equal(keyword, "domain");
    if (text_equal(keyword, "nameserver")) {
        add_server(text_next_word(&line), settings);
    } else if (text_equal(keyword, "options")) {
        for (const char *word; (word = text_next_word(&line));)
            apply_option(word, settings);
    } else if (is_domain || text_equal(keyword, "search")) {
        const char *word = text_next_word(&line);
        if (word)
            string_list_free(&settings->search);
        for (; word; word = is_domain ? NULL : text_next_word(&line))
            string_list_add(&settings->search, word);
    }
}

int resolver_settings_parse(char *text, struct resolver_settings *settings)
{
    *settings = (struct resolver_settings){.ndots = 1,
                                           .attempts = DEFAULT_ATTEMPTS,
                                           .timeout_usec = DEFAULT_TIMEOUT_SECONDS * USEC_PER_SEC};
    for (char *line; (line = text_next_line(&text));)
        parse_line(line, settings);
    VEC_FOREACH (domain, &settings->search)
        settings->has_spoiled_domain |= text_ends_with(*domain, "\r");
    if (settings->server_count == 0)
        add_server((char[]){"127.0.0.1"}, settings);
    return settings->search.count > SEARCH_DOMAINS_MAX ? -E2BIG : 0;
}

void resolver_settings_free(struct resolver_settings *settings)
{
    string_list_free(&settings->search);
}

static void add_candidate(struct string_list *candidates, const char *name, const char *domain)
{
    AUTO_FREE char *whole = xasprintf("%s.%s", name, domain + (*domain == '.'));
    for (size_t length = strlen(whole); length > 0 && whole[length - 1] == '.';)
        whole[--length] = '\0';
    if (!string_list_contains(candidates, whole))
        string_list_add(candidates, whole);
}

void resolver_candidates(const struct resolver_settings *settings, const char *name,
                         struct string_list *candidates)
{
    size_t dots = 0;
    for (const char *next = name; *next; next++)
        dots += *next == '.';
    if (dots >= settings->ndots)
        add_candidate(candidates, name, "");
    for (size_t i = 0; !text_ends_with(name, ".") && i < settings->search.count; i++)
        add_candidate(candidates, name, settings->search.items[i]);
    add_candidate(candidates, name, "");
}

/* Gives the names on the next line that starts with an address, or NULL at the end. */
static char *next_entry(char **cursor, struct ip_address *address)
{
    for (char *line; (line = text_next_line(cursor));) {
        line[strcspn(line, "#\r")] = '\0';
        const char *word = text_next_word(&line);
        if (word && line && address_parse(word, address) == 0)
            return line;
    }
    return NULL;
}

/* The first of the names if any of them is the one wanted, or NULL. */
static const char *first_if_among(char *names, const char *wanted)
{
    const char *first = text_next_word(&names);
    const char *word = first;
    while (word && strcasecmp(word, wanted) != 0)
        word = text_next_word(&names);
    return word ? first : NULL;
}

void hosts_find_addresses(const char *text, const char *name, struct address_list *addresses)
{
    AUTO_FREE char *copy = xstrdup(text);
    struct ip_address address;
    for (char *cursor = copy, *names; (names = next_entry(&cursor, &address));)
        if (first_if_among(names, name))
            VEC_PUSH(addresses, address);
}

char *hosts_find_full_name(const char *text, const char *name)
{
    AUTO_FREE char *copy = xstrdup(text);
    struct ip_address address;
    for (char *cursor = copy, *names; (names = next_entry(&cursor, &address));) {
        const char *first = first_if_among(names, name);
        if (first)
            return xstrdup(first);
    }
    return NULL;
}

char *hosts_find_name(const char *text, const struct ip_address *address)
{
    AUTO_FREE char *copy = xstrdup(text);
    struct ip_address listed;
    for (char *cursor = copy, *names; (names = next_entry(&cursor, &listed));) {
        const char *word = text_next_word(&names);
        if (word && memcmp(&listed, address, sizeof(listed)) == 0)
            return xstrdup(word);
    }
    return NULL;
}
