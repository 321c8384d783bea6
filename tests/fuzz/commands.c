/* What a user types: options and their values, the shell's language, and find and grep. */
#include "fuzz.h"

#include <fnmatch.h>
#include <sys/mman.h>

#include "applets/common/processes.h"
#include "applets/files/common/directives.h"
#include "applets/files/common/excerpt.h"
#include "applets/files/find/expression.h"
#include "applets/files/grep/line_search.h"
#include "applets/net/ss/listing.h"
#include "applets/proc/ps/request.h"
#include "applets/proc/treetop/limits.h"
#include "base/units.h"
#include "container/match.h"
#include "kernel/net/packet_filter.h"
#include "kernel/perf/events.h"
#include "shell/expand.h"
#include "shell/parser.h"

/* The kernel checks a filter's jumps on any socket, even one that is connected to nothing. */
static void attach_filter(const struct ip_prefix *prefix)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    REQUIRE(packet_filter_attach(fd, &(struct packet_selection){53, *prefix, 256}) == 0);
}

static void parse_count(const char *text)
{
    AUTO(options_free) struct invocation call = {.err = &(struct error){0}};
    VEC_PUSH(&call.options, {'n', text});
    VEC_PUSH(&call.operands, text);
    AUTO(excerpt_free) struct excerpt excerpt = {0};
    if (excerpt_parse(&call, &excerpt) == 0)
        REQUIRE(excerpt.paths.count == 1);
}

static void parse_addresses(const char *text)
{
    struct ip_address address, again;
    if (address_parse(text, &address) == 0)
        REQUIRE(address_parse(address_format(&address).text, &again) == 0 &&
                memcmp(&address, &again, sizeof(address)) == 0);
    struct ip_prefix prefix;
    if (prefix_parse(text, &prefix) == 0) {
        REQUIRE(prefix_contains(&prefix, &prefix.address));
        attach_filter(&prefix);
    }
    host_and_port_parse(text, &(struct host_and_port){0});
}

static void parse_value(const char *text)
{
    uint64_t number;
    if (parse_duration(text, &number) == 0)
        REQUIRE(*format_duration(number).text);
    if (parse_size(text, &number) == 0)
        REQUIRE(*format_bytes(number).text);
    double decimal;
    if (parse_decimal(text, &decimal) == 0)
        REQUIRE(isfinite(decimal) && decimal >= 0);
    parse_i64(text, &(int64_t){0});
    parse_count(text);
    parse_addresses(text);
    text_is_near(text, "throttlesnoop");
    struct query query = query_parse(text);
    free(query_clue(&query));

    AUTO(schedule_free) struct schedule schedule = {0};
    if (schedule_parse(text, &schedule) == 0)
        schedule_delay(&schedule, USEC_PER_SEC);
    AUTO(perf_plan_free) struct perf_plan plan = {0};
    perf_plan_add(&plan, text, &(struct error){0});
    grouping_parse(text, &(struct grouping){0}, &(struct error){0});
}

/* A command line of ps, whose grammar is the widest, and then a value of any other option. */
FUZZ_TARGET(options)
{
    static const struct option_spec options[] = {
        {'o', "format", "FORMAT", ""},
        {'p', "pid", "PIDS", ""},
        {'f', NULL, NULL, ""},
        {'L', NULL, NULL, ""},
        {'T', NULL, NULL, ""},
        {PS_OPTION_SORT, "sort", "KEYS", ""},
        {PS_OPTION_FOREST, "forest", NULL, ""},
        {0},
    };
    AUTO(string_list_free) struct string_list words = {0};
    take_words(input, &words);
    struct error err = {0};
    AUTO(options_free)
    struct invocation call = {
        .applet =
            &(struct applet){.options = options, .max_operands = 8, .is_operand = ps_is_operand},
        .err = &err,
    };
    AUTO(ps_request_free) struct ps_request request = {0};
    int result = options_parse(&call, words.items);
    call.out = &(struct output){.json = call.settings.json};
    result = result ?: ps_request_parse(&call, &request);
    REQUIRE(result < 0 ? err.status == STATUS_USAGE : request.columns.count > 0);
    parse_value(input->data);
}

static void expand_script(const struct script *script, const struct variables *variables)
{
    VEC_FOREACH (pipeline, script) {
        REQUIRE(pipeline->count > 0 && pipeline->count <= PIPELINE_STAGES_MAX);
        VEC_FOREACH (stage, pipeline) {
            AUTO(field_list_free) struct field_list fields = {0};
            VEC_FOREACH (word, &stage->words)
                word_expand(word, variables, true, &fields, NULL);
            VEC_FOREACH (redirect, &stage->redirects)
                word_expand(&redirect->file, variables, false, &fields, NULL);
        }
    }
}

/* Completion types a container's file names, so each must come back as one word that is itself. */
static void check_quoting(const char *name, char quote)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "cat /%.1s", &quote);
    shell_quote(&line, name, strlen(name), quote);
    buffer_printf(&line, "%.1s*", &quote);
    AUTO(token_list_free) struct token_list tokens = {0};
    AUTO(field_list_free) struct field_list fields = {0};
    REQUIRE(shell_lex(line.data, &tokens, NULL) == 0 && tokens.count == 2);
    REQUIRE(word_expand(&tokens.items[1].word, &(struct variables){0}, true, &fields, NULL) == 0);
    AUTO_FREE char *path = xasprintf("/%s*", name);
    REQUIRE(fields.count == 1 && text_equal(fields.items->text, path));
    REQUIRE(fnmatch(fields.items->pattern, path, 0) == 0);
}

FUZZ_TARGET(shell)
{
    AUTO(script_free) struct script script = {0};
    AUTO(variables_free) struct variables variables = {0};
    variable_set(&variables, "B", " a\\b *[c] ");
    struct error err = {0};
    if (shell_parse(input->data, &script, &err) == 0)
        expand_script(&script, &variables);
    else
        REQUIRE(err.status == STATUS_USAGE);
    check_quoting(input->data, "\0'\""[input->length % 3]);
}

static size_t look_up_directive(void *context, const char *letters, struct buffer *value)
{
    (void)context;
    buffer_add_text(value, "a\033b");
    return *letters == 'p' ? 1 : *letters == 'T' && letters[1] ? 2 : 0;
}

static void check_format(const char *format)
{
    const struct directives directives = {.has_backslashes = true, .look_up = look_up_directive};
    struct output out = {.stream = fopen("/dev/null", "w")};
    REQUIRE(directives_print(&directives, format, NULL, NULL) ==
            directives_print(&directives, format, &out, NULL));
    fclose(out.stream);
    output_free(&out);
}

FUZZ_TARGET(find)
{
    AUTO(string_list_free) struct string_list words = {0};
    take_words(input, &words);
    AUTO(find_expression_free) struct find_expression expression = {0};
    struct error err = {0};
    if (find_expression_parse((const char *const *)words.items, &expression, &err) < 0) {
        REQUIRE(err.status == STATUS_USAGE);
        return;
    }
    REQUIRE(expression.root == expression.count - 1 && expression.paths.count > 0);
    for (size_t i = 0; i < expression.count; i++) {
        const struct find_node *node = &expression.items[i];
        if (node->kind <= FIND_NOT)
            REQUIRE(node->left < i && node->right < i);
        if (node->kind == FIND_PRINTF)
            check_format(node->argument);
    }
}

/* The patterns are the user's own, and glibc compiles them; the text is the container's. */
static int choose_patterns(unsigned choice, struct matcher *matcher)
{
    static const char *const patterns[] = {
        "error", "", "a\nab\nb", "[0-9][0-9]*", "^a.*b$", "a|ab+|x?", "\\<e.r", "a[a -]*",
    };
    matcher->syntax = (choice >> 3 & 3) % 3;
    matcher->ignores_case = choice & 32;
    matcher->whole_words = choice & 64;
    matcher->whole_lines = choice & 128;
    return matcher_add(matcher, patterns[choice % ARRAY_LENGTH(patterns)], NULL);
}

static uint64_t search_text(struct line_search *search, const struct buffer *text)
{
    AUTO_CLOSE int fd = memfd_create("text", 0);
    REQUIRE(pwrite(fd, text->data, text->length, 0) == (ssize_t)text->length);
    AUTO_SINK struct sink sink = {0};
    sink_open(&sink, false);
    struct input input = {.session = &(struct file_session){.out = &sink.out},
                          .name = "text",
                          .fd = fd,
                          .is_stdin = true};
    return line_search_run(search, &input, input.name);
}

/* A byte for the pattern, one for the report, and the text. */
FUZZ_TARGET(grep)
{
    unsigned pattern = take_choice(input);
    unsigned options = take_choice(input);
    struct line_search search = {
        .report = options & 1 ? REPORT_MATCHES : REPORT_LINES,
        .binary = BINARY_AS_TEXT,
        .line_end = options & 2 ? '\0' : '\n',
        .before = options >> 2 & 3,
        .after = options >> 4 & 3,
        .has_context = options & 60,
        .shows_numbers = options & 64,
        .max_count = UINT64_MAX,
    };
    REQUIRE(choose_patterns(pattern, &search.matcher) == 0);
    uint64_t lines = input->length > 0 && input->data[input->length - 1] != search.line_end;
    for (size_t i = 0; i < input->length; i++)
        lines += input->data[i] == search.line_end;
    uint64_t selected = search_text(&search, input);
    search.inverts = true;
    REQUIRE(selected + search_text(&search, input) == lines);
    matcher_free(&search.matcher);
}
