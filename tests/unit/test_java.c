#include "unit.h"

#include <string.h>

#include "unwind/java/encodings.h"
#include "unwind/java/look_ahead.h"

static void add_number(struct buffer *out, uint32_t number, unsigned release)
{
    uint32_t excluded = release >= 20, final_count = 192 - excluded;
    for (int i = 1; i < PACKED_NUMBER_MAX_BYTES && number >= final_count; i++) {
        number -= final_count;
        buffer_add_char(out, (char)(192 + number % 64));
        number /= 64;
    }
    buffer_add_char(out, (char)(number + excluded));
}

static uint32_t random_size(uint64_t *seed)
{
    return (uint32_t)random_next(seed) >> random_below(seed, 32);
}

UNIT_TEST(java_numbers_read_back_and_a_cut_one_fails)
{
    uint64_t seed = 1;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        AUTO_BUFFER struct buffer bytes = {0};
        unsigned release = round % 2 ? 17 : 21;
        uint32_t number = random_size(&seed);
        add_number(&bytes, number, release);
        struct packed_stream stream = packed_stream_of(bytes.data, bytes.length, release);
        assert_int_equal(packed_number(&stream), number);
        assert_false(stream.has_failed);
        assert_ptr_equal(stream.next, stream.end);

        stream = packed_stream_of(bytes.data, bytes.length - 1, release);
        assert_int_equal(packed_number(&stream), 0);
        assert_true(stream.has_failed);
    }
}

static void add_difference(struct buffer *out, int32_t difference, unsigned release)
{
    add_number(out, difference < 0 ? -2 * difference - 1 : 2 * difference, release);
}

UNIT_TEST(java_line_is_that_of_the_nearest_entry_before_in_any_order)
{
    uint64_t seed = 2;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        AUTO_BUFFER struct buffer table = {0};
        unsigned release = round % 2 ? 11 : 25;
        int32_t lines[200] = {0}, index = 0, line = 0;
        for (int i = 0; i < 20; i++) {
            bool is_near = i > 0 && random_below(&seed, 2);
            int32_t step =
                (int32_t)(is_near ? random_below(&seed, 31) : random_below(&seed, 200) - index);
            int32_t rise =
                (int32_t)(is_near ? random_below(&seed, 8) : 1 + random_below(&seed, 60000) - line);
            if (index + step >= 200 || lines[index + step])
                continue;
            buffer_add_char(&table, (char)(is_near ? step << 3 | rise : 0xff));
            if (!is_near) {
                add_difference(&table, step, release);
                add_difference(&table, rise, release);
            }
            lines[index += step] = line += rise;
        }
        buffer_add_char(&table, 0);
        int32_t expected = 0;
        for (uint32_t at = 0; at < ARRAY_LENGTH(lines); at++) {
            expected = lines[at] ?: expected;
            assert_int_equal(
                packed_line_at(packed_stream_of(table.data, table.length, release), at), expected);
        }
        /* Without its end, a nearer entry could be missing. */
        assert_int_equal(
            packed_line_at(packed_stream_of(table.data, table.length - 1, release), 200), 0);
    }
}

UNIT_TEST(java_fields_are_read_past_their_optional_parts)
{
    uint64_t seed = 3;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        AUTO_BUFFER struct buffer bytes = {0};
        uint32_t name = random_size(&seed), offset = random_size(&seed), flags = round % 32;
        uint32_t numbers[] = {name, random_size(&seed), offset, round & 32 ? 9 : 1, flags};
        for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
            add_number(&bytes, numbers[i], 21);
        for (int i = 0; i < __builtin_popcount(flags & 0x15); i++)
            add_number(&bytes, random_size(&seed), 21);
        struct packed_stream stream = packed_stream_of(bytes.data, bytes.length, 21);
        struct packed_field field = packed_field(&stream);
        assert_int_equal(field.name_index, name);
        assert_int_equal(field.offset, offset);
        assert_int_equal(field.is_static, (round & 32) != 0);
        assert_int_equal(field.is_injected, (flags & 2) != 0);
        assert_false(stream.has_failed);
        assert_ptr_equal(stream.next, stream.end);
    }
}

#define BYTES(literal) (const uint8_t *)(literal), sizeof(literal) - 1

UNIT_TEST(java_strings_become_utf8_and_are_cut_between_characters)
{
    char text[16];
    java_string_to_utf8(BYTES("caf\xe9"), false, text, sizeof(text));
    assert_string_equal(text, "café");
    java_string_to_utf8(BYTES("caf\xe9"), false, text, 5);
    assert_string_equal(text, "caf");
    java_string_to_utf8(BYTES("a\0\xac\x20\x3d\xd8\x00\xde"), true, text, sizeof(text));
    assert_string_equal(text, "a€\U0001F600");
    java_string_to_utf8(BYTES("\x3d\xd8z\0\0\0\x3d"), true, text, sizeof(text));
    assert_string_equal(text, "\uFFFDz\uFFFD");
}

UNIT_TEST(java_class_names_lose_only_the_address_of_a_hidden_class)
{
    char hidden[] = "com/example/Shop$$Lambda+0x00007f12a4001000", plain[] = "a/B+0xygen";
    java_class_name_to_source(hidden);
    java_class_name_to_source(plain);
    assert_string_equal(hidden, "com.example.Shop$$Lambda");
    assert_string_equal(plain, "a.B+0xygen");
}

UNIT_TEST(java_counters_are_found_by_whole_name_and_never_past_the_end)
{
    static const uint8_t block[] = "\xca\xfe\xc0\xc0\1\2\0\1"
                                   "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x20\0\0\0\2\0\0\0"
                                   "\x20\0\0\0\x14\0\0\0\4\0\0\0B\0\0\0\x18\0\0\0ver\0"
                                   "1.8\0\0\0\0\0"
                                   "\x20\0\0\0\x14\0\0\0\0\0\0\0J\0\0\0\x18\0\0\0gcs\0"
                                   "\7\1\0\0\0\0\0";
    uint64_t value;
    char text[8];
    assert_true(perf_counter(block, sizeof(block), "gcs", &value));
    assert_int_equal(value, 263);
    assert_true(perf_counter_text(block, sizeof(block), "ver", text, sizeof(text)));
    assert_string_equal(text, "1.8");
    assert_false(perf_counter(block, sizeof(block), "gc", &value));
    assert_false(perf_counter(block, sizeof(block), "ver", &value));
    for (size_t size = 0; size < sizeof(block); size++)
        assert_false(perf_counter(block, size, "gcs", &value));
}

UNIT_TEST(java_instructions_have_the_lengths_that_objdump_gives)
{
    static const struct {
        const uint8_t *bytes;
        size_t length;
        enum flow flow;
    } cases[] = {
        {BYTES("\x89\x84\x24\x00\xc0\xfe\xff"), FLOW_NEXT},     /* mov [rsp-0x14000], eax */
        {BYTES("\x49\xba\1\2\3\4\5\6\7\1"), FLOW_NEXT},         /* mov r10, constant */
        {BYTES("\x66\x41\xc7\x47\x20\1\0"), FLOW_NEXT},         /* mov word [r15+32], 1 */
        {BYTES("\xf6\x43\x28\x01"), FLOW_NEXT},                 /* test byte [rbx+40], 1 */
        {BYTES("\x48\xf7\xd8"), FLOW_NEXT},                     /* neg rax */
        {BYTES("\x48\x8b\x04\x25\0\0\0\0"), FLOW_NEXT},         /* mov rax, [0] */
        {BYTES("\x66\x66\x0f\x1f\x84\0\0\0\0\0"), FLOW_NEXT},   /* nop */
        {BYTES("\xc5\xf8\x77"), FLOW_NEXT},                     /* vzeroupper */
        {BYTES("\xc4\xe3\x7d\x39\xc1\x01"), FLOW_NEXT},         /* vextracti128 */
        {BYTES("\x62\xf1\xfe\x48\x6f\x44\x24\x01"), FLOW_NEXT}, /* vmovdqu64 */
        {BYTES("\x0f\x87\1\0\0\0"), FLOW_BRANCH},
        {BYTES("\x41\xff\xd2"), FLOW_CALL},
        {BYTES("\x41\xff\x24\xda"), FLOW_JUMP_INDIRECT},
        {BYTES("\xeb\xfe"), FLOW_JUMP},
        {BYTES("\xc3"), FLOW_RETURN},
        {BYTES("\x0f\x0b"), FLOW_TRAP},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct instruction instruction;
        assert_true(instruction_decode(cases[i].bytes, cases[i].length, &instruction));
        assert_int_equal(instruction.length, cases[i].length);
        assert_int_equal(instruction.flow, cases[i].flow);
        assert_false(instruction_decode(cases[i].bytes, cases[i].length - 1, &instruction));
    }
}

enum {
    CODE = 0x1000,
    STACK = 0x80000, /* where the return address is */
    CALLER_FP = 0xf00,
};

/* A function with nested ways of taking stack, and the SP and FP at each of its instructions. */
struct toy {
    struct look_ahead look;
    struct buffer code;
    size_t count;
    struct place {
        uint64_t pc, sp, fp;
    } places[512];
    uint64_t sp, fp;
};

static void emit(struct toy *toy, const uint8_t *bytes, size_t length, int64_t sp_change)
{
    toy->places[toy->count++] = (struct place){CODE + toy->code.length, toy->sp, toy->fp};
    buffer_add(&toy->code, bytes, length);
    toy->sp += sp_change;
}

static void emit_body(struct toy *toy, uint64_t *seed, int depth)
{
    for (int i = 0; depth && i < 2; i++) {
        switch (random_below(seed, 5)) {
        case 0:
            emit(toy, BYTES("\x41\x54"), -8); /* push r12 */
            emit_body(toy, seed, depth - 1);
            emit(toy, BYTES("\x41\x5c"), 8);
            break;
        case 1:
            emit(toy, BYTES("\x48\x81\xec\x90\0\0\0"), -0x90); /* sub rsp */
            emit_body(toy, seed, depth - 1);
            emit(toy, BYTES("\x48\x8d\xa4\x24\x90\0\0\0"), 0x90); /* lea rsp */
            break;
        case 2: /* a loop that is left only by its branch */
            emit(toy, BYTES("\x74\x02"), 0);
            emit(toy, BYTES("\xeb\xfc"), 0);
            break;
        case 3: /* a check that traps */
            emit(toy, BYTES("\x75\x01"), 0);
            buffer_add_char(&toy->code, '\xf4');
            break;
        default:
            emit(toy, BYTES("\xe8\0\0\1\0"), 0);
        }
    }
}

static bool read_toy_code(struct look_ahead *look, uint64_t address, void *bytes, size_t length)
{
    memcpy(bytes, ((struct toy *)look)->code.data + (address - CODE), length);
    return true;
}

static bool read_toy_stack(struct look_ahead *look, uint64_t address, uint64_t *word)
{
    (void)look;
    *word = address == STACK - 8 ? CALLER_FP : 0;
    return true;
}

static enum verdict stop_at_return(struct look_ahead *look, const struct machine *machine,
                                   const struct instruction *instruction)
{
    (void)look, (void)machine;
    return instruction->flow == FLOW_RETURN ? VERDICT_FOUND : VERDICT_GO_ON;
}

UNIT_TEST(java_look_ahead_finds_the_caller_from_every_instruction)
{
    uint64_t seed = 4;
    for (int round = 0; round < PROPERTY_ROUNDS / 10; round++) {
        struct toy toy = {.sp = STACK, .fp = CALLER_FP};
        emit(&toy, BYTES("\x55"), -8); /* push rbp */
        emit(&toy, BYTES("\x48\x8b\xec"), 0);
        toy.fp = toy.sp;
        bool aligns = round % 2;
        if (aligns)
            emit(&toy, BYTES("\x48\x83\xe4\xc0"), -56); /* and rsp, -64 */
        emit_body(&toy, &seed, 3);
        emit(&toy, (const uint8_t *)(aligns ? "\xc9" : "\x5d"), 1, 0); /* leave, or pop rbp */
        toy.sp = STACK, toy.fp = CALLER_FP;
        emit(&toy, BYTES("\xc3"), 0);

        for (size_t i = 0; i < toy.count; i++) {
            struct place place = toy.places[i];
            toy.look = (struct look_ahead){CODE,          CODE + toy.code.length, place.sp,
                                           read_toy_code, read_toy_stack,         stop_at_return};
            struct machine machine = {.pc = place.pc,
                                      .registers = {[X86_RSP] = place.sp, [X86_RBP] = place.fp},
                                      .known = 1 << X86_RSP | 1 << X86_RBP};
            uint64_t sp = 0, fp = 0;
            assert_true(look_ahead_run(&toy.look, &machine));
            assert_true(machine_get(&machine, X86_RSP, &sp) && machine_get(&machine, X86_RBP, &fp));
            assert_int_equal(sp, STACK);
            assert_int_equal(fp, CALLER_FP);
        }
        buffer_free(&toy.code);
    }
}
