/* What a container writes itself: its /etc, its programs and symbol maps, and any text. */
#include "fuzz.h"

#include <jansson.h>

#include "evidence/secrets.h"
#include "kernel/ids.h"
#include "kernel/net/port_names.h"
#include "kernel/net/resolver_files.h"
#include "kernel/symbols/mappings.h"
#include "kernel/symbols/symbols.h"
#include "output/content.h"
#include "output/escape.h"
#include "output/flame_graph.h"

static void parse_hosts(const char *text)
{
    struct address_list addresses = {0};
    hosts_find_addresses(text, "api", &addresses);
    AUTO_FREE char *full_name = hosts_find_full_name(text, "api");
    REQUIRE(!full_name == !addresses.count);
    if (addresses.count > 0) {
        AUTO_FREE char *name = hosts_find_name(text, &addresses.items[addresses.count - 1]);
        REQUIRE(name);
    }
    VEC_FREE(&addresses);
}

static void parse_services(const char *text)
{
    AUTO(port_names_free) struct port_names names = {0};
    AUTO_FREE char *copy = xstrdup(text);
    port_names_parse(copy, &names);
    VEC_FOREACH (entry, &names)
        REQUIRE(port_name(&names, entry->space, entry->number));
    port_parse(&names, "http");
}

FUZZ_TARGET(etc)
{
    AUTO(id_names_free) struct id_names names = {0};
    id_names_parse(input->data, &names);
    VEC_FOREACH (entry, &names)
        REQUIRE(id_names_find(&names, entry->id) == entry->name);
    parse_hosts(input->data);
    parse_services(input->data);

    AUTO(resolver_settings_free) struct resolver_settings settings = {0};
    AUTO(string_list_free) struct string_list candidates = {0};
    if (resolver_settings_parse(input->data, &settings) < 0)
        return;
    REQUIRE(settings.server_count > 0 && settings.attempts > 0 && settings.timeout_usec > 0);
    resolver_candidates(&settings, "api.default", &candidates);
    REQUIRE(string_list_contains(&candidates, "api.default"));
}

/* Each symbol is found at its own address. */
static void check_table(struct symbol_table *table)
{
    VEC_FOREACH (symbol, table)
        REQUIRE(text_equal(symbols_find(table, symbol->start), table->names.data + symbol->name));
    symbols_free(table);
}

FUZZ_TARGET(symbols)
{
    struct symbol_table table = {0};
    symbols_parse_perf_map(input->data, &table);
    check_table(&table);
    symbols_parse_kallsyms(input->data, &table);
    check_table(&table);

    AUTO(mappings_free) struct mapping_list mappings = {0};
    mappings_parse(input->data, &mappings);
    mappings_find(&mappings, 0x400000);
}

static void check_escapes(const char *bytes, size_t length)
{
    AUTO_BUFFER struct buffer once = {0};
    AUTO_BUFFER struct buffer twice = {0};
    escape_text(&once, bytes, length);
    escape_text(&twice, once.data, once.length);
    REQUIRE(strcspn(once.data, "\033\r\n\t") == once.length && text_equal(once.data, twice.data));
    REQUIRE(text_width(once.data, text_fit(once.data, once.length, 10)) <= 10);

    AUTO_BUFFER struct buffer quoted = {0};
    escape_json(&quoted, bytes, length);
    json_auto_t *json = json_loads(quoted.data, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    REQUIRE(json);
}

static void stream_in_pieces(const char *bytes, size_t length)
{
    AUTO_SINK struct sink sink = {0};
    sink_open(&sink, false);
    AUTO(content_stream_end) struct content_stream stream = {.out = &sink.out};
    for (size_t at = 0, size = 1; at < length; at += size++)
        content_stream_add(&stream, bytes + at, MIN(size, length - at));
}

static void draw_as_frame(const char *name)
{
    struct flame_stack stack = {.frames = &name, .depth = 1, .kernel_start = 1, .weight = 1};
    AUTO_BUFFER struct buffer svg = {0};
    flame_graph_render(&(struct flame_graph){.title = "", .stacks = &stack, .count = 1}, &svg);
    const char *script = strstr(svg.data, "<script");
    REQUIRE(script && !strstr(script + 1, "<script") && !strchr(svg.data, '\033'));
}

FUZZ_TARGET(text)
{
    AUTO_FREE char *bytes = copy_exactly(input->data, input->length);
    check_escapes(bytes, input->length);
    stream_in_pieces(bytes, input->length);
    draw_as_frame(input->data);
    free(mask_secrets(input->data));
}
