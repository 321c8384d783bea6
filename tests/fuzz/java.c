/* What is copied out of a JVM: its packed tables, its counters and its machine code. */
#include "fuzz.h"

#include <jansson.h>

#include "unwind/java/encodings.h"
#include "unwind/java/look_ahead.h"

static void decode_tables(const uint8_t *bytes, size_t size, unsigned release)
{
    packed_line_at(packed_stream_of(bytes, size, release), size);
    struct packed_stream stream = packed_stream_of(bytes, size, release);
    for (uint32_t left = packed_field_count(&stream); left && !stream.has_failed; left--)
        packed_field(&stream);
    REQUIRE(stream.next <= stream.end);
}

static void decode_texts(const uint8_t *bytes, size_t size, bool is_utf16)
{
    char text[24];
    java_string_to_utf8(bytes, size, is_utf16, text, sizeof(text));
    json_t *as_json = json_string(text);
    REQUIRE(as_json); /* it refuses what is not UTF-8 */
    json_decref(as_json);
    java_class_name_to_source(text);
    REQUIRE(!strchr(text, '/'));
}

static void decode_counters(const uint8_t *bytes, size_t size)
{
    char text[8];
    uint64_t value;
    if (perf_counter(bytes, size, "gcs", &value))
        REQUIRE(value <= INT64_MAX);
    if (perf_counter_text(bytes, size, "ver", text, sizeof(text)))
        REQUIRE(strlen(text) < sizeof(text));
}

/* The code is where the fuzzer's input is, so ASan sees a read outside it. */
static bool read_code(struct look_ahead *look, uint64_t address, void *bytes, size_t length)
{
    (void)look;
    memcpy(bytes, (const void *)(uintptr_t)address, length);
    return true;
}

static bool read_stack(struct look_ahead *look, uint64_t address, uint64_t *word)
{
    REQUIRE(address >= look->stack_start);
    *word = address + 64;
    return address % 8 == 0;
}

static int steps;

static enum verdict count_step(struct look_ahead *look, const struct machine *machine,
                               const struct instruction *instruction)
{
    REQUIRE(++steps <= LOOK_AHEAD_STEPS_MAX);
    REQUIRE(instruction->length > 0 && machine->pc + instruction->length <= look->code_end);
    REQUIRE(machine->store_count <= MACHINE_STORES_MAX);
    return instruction->flow == FLOW_RETURN ? VERDICT_FOUND : VERDICT_GO_ON;
}

static void follow_code(const uint8_t *bytes, size_t size)
{
    struct look_ahead look = {.code_start = (uintptr_t)bytes,
                              .code_end = (uintptr_t)bytes + size,
                              .stack_start = 0x7000,
                              .read_code = read_code,
                              .read_stack = read_stack,
                              .judge = count_step};
    struct machine machine = {
        .pc = look.code_start, .registers[X86_RSP] = look.stack_start, .known = 0xffff};
    steps = 0;
    look_ahead_run(&look, &machine);
}

FUZZ_TARGET(java)
{
    unsigned choice = take_choice(input);
    AUTO_FREE uint8_t *bytes = copy_exactly(input->data, input->length);
    decode_tables(bytes, input->length, choice & 1 ? 21 : 17);
    decode_texts(bytes, input->length, choice & 2);
    decode_counters(bytes, input->length);
    follow_code(bytes, input->length);
}
