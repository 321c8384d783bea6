#include "unit.h"

#include "base/text.h"
#include "kernel/symbols/mappings.h"
#include "kernel/symbols/symbols.h"
#include "output/flame_graph.h"

#define AUTO_SYMBOLS AUTO(symbols_free)

static const char perf_map[] = "2000 10 old\n"
                               "no symbol\n"
                               "0x1000 0x20 LazyCompile:*f /app.js:1\n"
                               "3000\n"
                               "4000 0 empty\n"
                               "2000 8 new";

static const char maps[] = "00400000-00401000 r--p 00000000 fe:00 17   /bin/a b\n"
                           "00401000-00480000 r-xp 00001000 fe:00 17   /bin/a b\n"
                           "7f0000000000-7f0000001000 rwxp 00000000 00:00 0 \n"
                           "7ffd00000000-7ffd00002000 r-xp 00000000 00:00 0    [vdso]\n";

UNIT_TEST(symbols_of_a_perf_map_cover_their_size_and_the_last_wins)
{
    AUTO_SYMBOLS struct symbol_table table = {0};
    symbols_parse_perf_map(perf_map, &table);
    assert_int_equal(table.count, 2);
    assert_null(symbols_find(&table, 0xfff));
    assert_string_equal(symbols_find(&table, 0x101f), "LazyCompile:*f /app.js:1");
    assert_null(symbols_find(&table, 0x1020));
    assert_string_equal(symbols_find(&table, 0x2000), "new");
    assert_null(symbols_find(&table, 0x2008));
}

UNIT_TEST(symbols_beyond_the_limit_mark_the_table)
{
    AUTO_SYMBOLS struct symbol_table table = {0};
    for (uint64_t start = 0; start < SYMBOLS_MAX; start++)
        symbols_add(&table, start, 1, "f", 1);
    assert_false(table.is_incomplete);
    symbols_add(&table, 0, 1, "g", 1);
    assert_true(table.is_incomplete);
}

UNIT_TEST(symbols_of_the_kernel_are_its_code_and_none_if_hidden)
{
    AUTO_SYMBOLS struct symbol_table table = {0};
    symbols_parse_kallsyms("0000000000000000 T hidden\n", &table);
    assert_int_equal(table.count, 0);
    symbols_parse_kallsyms("ffffffff81000000 T schedule\nffffffff81000010 d data\n"
                           "ffffffffc0000000 t in_module\t[ext4]\n",
                           &table);
    assert_string_equal(symbols_find(&table, 0xffffffff81000020), "schedule");
    assert_string_equal(symbols_find(&table, 0xffffffffc0000001), "in_module");
}

UNIT_TEST(symbols_mappings_are_the_executable_ones)
{
    AUTO(mappings_free) struct mapping_list mappings = {0};
    mappings_parse(maps, &mappings);
    assert_int_equal(mappings.count, 3);
    assert_null(mappings_find(&mappings, 0x400fff));
    assert_string_equal(mappings_find(&mappings, 0x401000)->path, "/bin/a b");
    assert_int_equal(mappings.items[0].offset, 0x1000);
    assert_string_equal(mappings.items[1].path, "");
    assert_null(mappings_find(&mappings, 0x480000));
}

UNIT_TEST(symbols_survive_damaged_text)
{
    uint64_t seed = 8;
    size_t compared = 0;
    AUTO_BUFFER struct buffer text = {0};
    for (int round = 0; round < 2000; round++) {
        AUTO_SYMBOLS struct symbol_table table = {0};
        AUTO(mappings_free) struct mapping_list mappings = {0};
        random_damage(&seed, maps, &text);
        mappings_parse(buffer_text(&text), &mappings);
        VEC_FOREACH (mapping, &mappings)
            assert_null(strchr(mapping->path, '\n'));
        random_damage(&seed, perf_map, &text);
        symbols_parse_kallsyms(buffer_text(&text), &table);
        symbols_parse_perf_map(buffer_text(&text), &table);
        VEC_FOREACH (symbol, &table)
            assert_string_equal(symbols_find(&table, symbol->start),
                                table.names.data + symbol->name);
        compared += table.count;
    }
    assert_true(compared > 0);
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

UNIT_TEST(symbols_in_a_flame_graph_merge_and_never_become_markup)
{
    uint64_t seed = 10;
    AUTO_BUFFER struct buffer name = {0};
    for (int round = 0; round < 200; round++) {
        random_text(&seed, "<>&\"'/g \x1b\xef\xbf", 300, &name);
        const char *deep[] = {"main", buffer_text(&name)}, *shallow[] = {"main"};
        struct flame_stack stacks[] = {{deep, 2, .weight = 3}, {shallow, 1, .weight = 1}};
        struct flame_graph graph = {
            .title = "title", .stacks = stacks, .count = ARRAY_LENGTH(stacks)};
        AUTO_BUFFER struct buffer svg = {0};
        flame_graph_sort(&graph);
        flame_graph_render(&graph, &svg);
        assert_non_null(strstr(svg.data, "main (4 samples, 100.00%)"));
        assert_non_null(strstr(svg.data, " (3 samples, 75.00%)</title><rect x=\"305.0\""));
        assert_int_equal(count_of(svg.data, "<script"), 1);
        *strstr(svg.data, "<script") = '\0';
        /* Seven tags for the page, and seven for each of three boxes. */
        assert_int_equal(count_of(svg.data, "<"), 7 + 3 * 7);
        assert_null(strchr(svg.data, '\x1b'));
    }
}
