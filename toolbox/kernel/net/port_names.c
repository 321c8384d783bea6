#include "kernel/net/port_names.h"

#include "base/error.h"
#include "base/text.h"
#include "kernel/inroot.h"

static int compare_numbers(const void *a, const void *b)
{
    const struct port_name *first = a, *second = b;
    return COMPARE(first->space, second->space) ?: COMPARE(first->number, second->number);
}

static int compare_entries(const void *a, const void *b)
{
    const struct port_name *first = a, *second = b;
    return compare_numbers(a, b) ?: COMPARE(first->order, second->order);
}

static void parse_line(char *line, struct port_names *names)
{
    *strchrnul(line, '#') = '\0';
    const char *name = text_next_word(&line);
    const char *port = text_next_word(&line);
    uint64_t number;
    if (!port || scan_u64(&port, &number) < 0 || number > UINT16_MAX)
        return;
    if (*port && !text_equal(port, "/tcp") && !text_equal(port, "/udp"))
        return;
    enum port_space space = !*port ? PORTS_RAW : text_equal(port, "/tcp") ? PORTS_TCP : PORTS_UDP;
    for (; name; name = text_next_word(&line)) {
        struct port_name entry = {space, number, names->count, ""};
        if (memccpy(entry.name, name, '\0', sizeof(entry.name)))
            VEC_PUSH(names, entry);
    }
}

void port_names_parse(char *text, struct port_names *names)
{
    for (char *line; (line = text_next_line(&text));)
        parse_line(line, names);
    VEC_SORT(names, compare_entries);
}

void port_names_load(int root_fd, struct port_names *names)
{
    static const char *const files[] = {"/etc/services", "/etc/protocols"};
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++)
        if (inroot_read(root_fd, files[i], SMALL_FILE_MAX, &text) == 0 && text.data)
            port_names_parse(text.data, names);
}

void port_names_free(struct port_names *names)
{
    VEC_FREE(names);
}

const char *port_name(const struct port_names *names, enum port_space space, unsigned number)
{
    const struct port_name key = {.space = space, .number = number};
    const struct port_name *found = VEC_SEARCH(names, &key, compare_numbers);
    while (found && found > names->items && compare_numbers(found - 1, &key) == 0)
        found--;
    return found ? found->name : NULL;
}

int port_parse(const struct port_names *names, const char *text)
{
    uint64_t number;
    if (parse_u64(text, &number) == 0)
        return number <= UINT16_MAX ? (int)number : -EINVAL;
    VEC_FOREACH (entry, names)
        if (entry->space != PORTS_RAW && text_equal(entry->name, text))
            return entry->number;
    return -EINVAL;
}
