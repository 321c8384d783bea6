#include "kernel/net/counters.h"

#include "base/text.h"

static void add(struct net_counters *counters, const char *group, const char *joint,
                const char *name, const char *value)
{
    struct net_counter counter = {0};
    if (!value || strlen(group) + strlen(joint) + strlen(name) >= sizeof(counter.name))
        return;
    stpcpy(stpcpy(stpcpy(counter.name, group), joint), name);
    if (parse_u64(value, &counter.value) == 0)
        VEC_PUSH(counters, counter);
}

/* The word that starts the line, without its colon. */
static const char *take_group(char **line)
{
    char *group = text_next_word(line);
    if (!group || !text_ends_with(group, ":"))
        return NULL;
    group[strlen(group) - 1] = '\0';
    return group;
}

void net_counters_parse_table(char *text, struct net_counters *counters)
{
    for (char *names, *values;
         (names = text_next_line(&text)) && (values = text_next_line(&text));) {
        const char *group = take_group(&names);
        if (!text_equal(group, take_group(&values)))
            continue;
        for (const char *name; (name = text_next_word(&names));)
            add(counters, group, "", name, text_next_word(&values));
    }
}

void net_counters_parse_list(char *text, struct net_counters *counters)
{
    for (char *line; (line = text_next_line(&text));) {
        const char *name = text_next_word(&line);
        if (name)
            add(counters, "", "", name, text_next_word(&line));
    }
}

void net_counters_parse_sockstat(char *text, struct net_counters *counters)
{
    for (char *line; (line = text_next_line(&text));) {
        const char *group = take_group(&line);
        for (const char *name; group && (name = text_next_word(&line));)
            add(counters, group, ".", name, text_next_word(&line));
    }
}

struct figure net_counter(const struct net_counters *counters, const char *name)
{
    VEC_FOREACH (counter, counters)
        if (text_equal(counter->name, name))
            return figure_of(counter->value);
    return UNKNOWN_FIGURE;
}

bool net_counter_is_gauge(const char *name)
{
    return text_list_has("IpForwarding IpDefaultTTL TcpRtoAlgorithm TcpRtoMin TcpRtoMax "
                         "TcpMaxConn TcpCurrEstab MPTcpExtMPCurrEstab",
                         " ", name);
}

void net_counters_free(struct net_counters *counters)
{
    VEC_FREE(counters);
}
