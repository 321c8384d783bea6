/* libFuzzer's entry, which runs the target that CGDBG_FUZZ_TARGET names, and what targets share. */
#include "fuzz.h"

#include <jansson.h>

extern const struct fuzz_target *const __start_fuzz_targets[];
extern const struct fuzz_target *const __stop_fuzz_targets[];

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static void drop_start(struct buffer *input, size_t count)
{
    count = MIN(count, input->length);
    memmove(input->data, input->data + count, input->length - count);
    buffer_set_length(input, input->length - count);
}

unsigned take_choice(struct buffer *input)
{
    unsigned choice = (unsigned char)input->data[0];
    drop_start(input, 1);
    return choice;
}

char *take_line(struct buffer *input)
{
    char *line = xstrndup(input->data, strcspn(input->data, "\n"));
    drop_start(input, strlen(line) + 1);
    return line;
}

void take_words(struct buffer *input, struct string_list *words)
{
    AUTO_FREE char *line = take_line(input);
    for (char *rest = *line ? line : NULL; rest;)
        string_list_add(words, strsep(&rest, " "));
    VEC_PUSH(words, NULL);
    words->count--;
}

void *copy_exactly(const void *bytes, size_t length)
{
    return memcpy(xcalloc(MAX(length, 1), 1), bytes, length);
}

void sink_open(struct sink *sink, bool json)
{
    FILE *stream = open_memstream(&sink->bytes, &sink->length);
    REQUIRE(stream);
    sink->out = (struct output){.stream = stream, .json = json, .terminal = true};
}

/* Checking each byte under the fuzzer's own instruments would cost more than the target does. */
static bool has_control_byte(const char *text, size_t length)
{
    return strcspn(text, "\1\2\3\4\5\6\a\b\v\f\r\16\17\20\21\22\23\24\25\26\27\30\31\32\33\34\35"
                         "\36\37\177") < length;
}

void sink_close(struct sink *sink)
{
    REQUIRE(fclose(sink->out.stream) == 0 && sink->out.depth == 0);
    REQUIRE(!has_control_byte(sink->bytes, sink->length));
    if (sink->out.json && sink->length > 0) {
        json_auto_t *json =
            json_loadb(sink->bytes, sink->length, JSON_DECODE_INT_AS_REAL | JSON_DECODE_ANY, NULL);
        REQUIRE(json);
    }
    output_free(&sink->out);
    free(sink->bytes);
}

static const struct fuzz_target *find_target(void)
{
    for (const struct fuzz_target *const *at = __start_fuzz_targets; at < __stop_fuzz_targets; at++)
        if (text_equal((*at)->name, getenv("CGDBG_FUZZ_TARGET")))
            return *at;
    (void)fputs("CGDBG_FUZZ_TARGET must name a folder of tests/fuzz/seeds\n", stderr);
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const struct fuzz_target *target;
    target = target ?: find_target();
    /* Sized to fit, so that ASan sees a read past the NUL. */
    AUTO_BUFFER struct buffer input = {xcalloc(length + 1, 1), length, length + 1};
    memcpy(input.data, bytes, length);
    target->run(&input);
    return 0;
}
