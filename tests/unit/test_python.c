#include "unit.h"

#include <iconv.h>
#include <stdio.h>

#include "memory_space.h"
#include "unwind/characters.h"
#include "unwind/python/code.h"
#include "unwind/python/lines.h"
#include "unwind/python/merge.h"
#include "unwind/python/release.h"
#include "unwind/python/threads.h"

UNIT_TEST(python_characters_become_what_iconv_makes_of_them)
{
    static const char *const encodings[] = {[1] = "ISO-8859-1", [2] = "UTF-16LE", [4] = "UTF-32LE"};
    uint64_t seed = 1;
    for (size_t width = 1; width <= 4; width *= 2) {
        iconv_t converter = iconv_open("UTF-8", encodings[width]);
        for (int round = 0; round < PROPERTY_ROUNDS; round++) {
            uint32_t character =
                1 + random_below(&seed, width == 1 ? 0xff : 0x10ffff >> round % 12);
            size_t count = 1;
            if (character >> 11 == 0xd800 >> 11)
                continue;
            if (width == 2 && character > 0xffff) {
                character = (0xd7c0 + (character >> 10)) | (0xdc00 + (character & 0x3ff)) << 16;
                count = 2;
            }
            char expected[8] = "", *in = (char *)&character, *out = expected;
            assert_int_equal(iconv(converter, &in, &(size_t){count * width}, &out, &(size_t){7}),
                             0);
            AUTO_BUFFER struct buffer text = {0};
            characters_to_utf8(&character, count, width, &text);
            assert_string_equal(text.data, expected);
        }
        iconv_close(converter);
    }
    AUTO_BUFFER struct buffer text = {0};
    characters_to_utf8((uint32_t[]){0, 0xd800, 0x110000}, 3, 4, &text);
    assert_string_equal(text.data, "\ufffd\ufffd\ufffd");
}

/* Appends a run of instructions to a line table. Before 3.10 every instruction has a line. */
static void encode_run(unsigned minor, int length, int change, bool has_line, struct buffer *table)
{
    if (minor >= 11) {
        int form = !has_line ? 15 : change == 0 ? 3 : change == 1 || change == 2 ? 10 + change : 14;
        buffer_add_char(table, 0x80 | form << 3 | (length / 2 - 1));
        unsigned value = change < 0 ? -change * 2 + 1 : change * 2;
        for (bool goes_on = form == 14; goes_on; value >>= 6) {
            goes_on = value >= 64;
            buffer_add_char(table, (value & 63) | goes_on << 6);
        }
        buffer_repeat(table, 5, form == 15 ? 0 : form == 14 ? 3 : form == 3 ? 1 : 2); /* columns */
        return;
    }
    while (has_line && change) {
        int part = MAX(-127, MIN(127, change));
        buffer_add(table, (int8_t[]){0, part}, 2);
        change -= part;
    }
    buffer_add(table, (int8_t[]){length, has_line ? 0 : -128}, 2);
}

UNIT_TEST(python_lines_read_back_in_each_format)
{
    uint64_t seed = 2;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        unsigned minor = 9 + round % 3;
        AUTO_BUFFER struct buffer table = {0};
        uint32_t expected[20 * 16], size = 0;
        for (int run = 0, line = 100000; run < 20; run++) {
            bool has_line = minor == 9 || random_below(&seed, 8);
            int length = 2 + 2 * random_below(&seed, 8), spread = run % 2 ? 3 : 4000;
            int change = has_line ? (int)random_below(&seed, 2 * spread) - spread : 0;
            encode_run(minor, length, change, has_line, &table);
            for (line += change; length--;)
                expected[size++] = has_line ? line : 0;
        }
        struct python_lines lines = {0};
        python_lines_decode(minor, (const uint8_t *)table.data, table.length, 100000, &lines);
        for (uint32_t offset = 0; offset < size; offset += 2)
            assert_int_equal(python_line_at(&lines, offset), expected[offset]);
        assert_int_equal(python_line_at(&lines, size), minor == 9 ? expected[size - 1] : 0);
        VEC_FREE(&lines);
    }
}

/*
 * Each character is a frame. Native ones: L the loop, i the rest of the interpreter, c the C
 * library, x an extension. In `python` a letter is a frame, and a digit is the native frame that
 * holds the entry of the letter before it. A "~" ends a list that is cut, and a "?" follows a
 * guessed frame.
 */
static void assert_merge(const char *native, const char *python, bool is_embedded,
                         const char *expected)
{
    struct walk walk = {.is_cut = strchr(native, '~')};
    enum python_role roles[16];
    for (const char *at = native; *at && *at != '~'; at++) {
        roles[walk.count] = (enum python_role)strcspn("xciL", (char[]){*at, 0});
        VEC_PUSH(&walk, {.frame.function = at, .sp = 1000 + 100 * walk.count});
    }
    struct python_stack stack = {.is_whole = !strchr(python, '~'),
                                 .has_entries = strpbrk(python, "0123456789"),
                                 .is_embedded = is_embedded};
    for (const char *at = python; *at && *at != '~'; at++) {
        if (*at > '9')
            VEC_ADD(&stack)->frame.function = at;
        else if (stack.count)
            stack.items[stack.count - 1].entry = 1050 + 100 * (*at - '0');
    }
    python_merge(&walk, roles, &stack);
    AUTO_BUFFER struct buffer merged = {0};
    VEC_FOREACH (item, &walk)
        buffer_printf(&merged, "%c%s", *item->frame.function, item->frame.is_guessed ? "?" : "");
    buffer_add_text(&merged, walk.is_cut ? "~" : "");
    assert_string_equal(merged.data, expected);
    VEC_FREE(&stack);
    walk_free(&walk);
}

UNIT_TEST(python_frames_take_the_place_of_the_interpreters)
{
    assert_merge("ciLixiLici", "AB2CD6", false, "ciABxCD");
    assert_merge("ciLixiLici", "AB2CD6", true, "ciABxCDici");
    assert_merge("ciiixiiici", "AB2CD6", false, "ciABxCD"); /* the loop has no name */
    assert_merge("LiLic", "A2", false, "LiA");              /* a call that has no frame yet */
    assert_merge("Lixc", "A0", false, "Aixc");              /* an extension's thread */
    assert_merge("cLixi~", "A1BC9", false, "cAxBC");
    assert_merge("cx~", "A5B9", false, "cx[AB");
    assert_merge("cLixLic", "A1B~", false, "cAxB~");
    assert_merge("cxc", "", false, "cxc");
}

UNIT_TEST(python_frames_without_entries_are_placed_by_counting)
{
    assert_merge("cLixiLiLc", "ABC", false, "cAxBC");
    assert_merge("LiLxLc", "AB", false, "LiAx?B");
    assert_merge("iLxLc", "ABC", false, "iABx?C");
    assert_merge("cLxL~", "ABC", false, "cAx?BC");
}

/* A Python 3.12 whose threads have one frame each, in one code object. */
enum {
    THREADS = 50,
    INTERPRETER = 0x100,
    CODE_TYPE = 0x200,
    CODE = 0x300,
    NAME = 0x400,
    FILE_NAME = 0x500,
    LINES = 0x600,
    THREAD_BYTES = 0x1000, /* the C library's record comes first */
    STATE = 0x800,
    CFRAME = 0x900,
    FRAME = 0xa00,
    SLOT_ARRAY = 0xb00,
};

static uint64_t image[(THREADS + 1) * THREAD_BYTES / 8];
#define WORD(address) image[(address) / 8]

static void put_string(uint64_t address, const char *text)
{
    WORD(address + 16) = strlen(text);
    WORD(address + 32) = PYTHON_STRING_IS_ASCII | PYTHON_STRING_IS_COMPACT | 1 << 2;
    memcpy(&WORD(address + 40), text, strlen(text) + 1);
}

static struct python_layout build_image(enum python_slot_kind slot_kind)
{
    struct python_layout layout = python_fixed_layout(12, 0);
    layout.code_type = CODE_TYPE;
    memset(image, 0, sizeof(image));
    WORD(layout.first_interpreter) = INTERPRETER;
    WORD(INTERPRETER + layout.interpreter_threads) = THREAD_BYTES + STATE;
    WORD(CODE + PYTHON_OBJECT_TYPE) = CODE_TYPE;
    WORD(CODE + layout.code_name) = NAME;
    WORD(CODE + layout.code_file) = FILE_NAME;
    WORD(CODE + layout.code_lines) = LINES;
    put_string(NAME, "tea");
    put_string(FILE_NAME, "shop.py");
    for (uint64_t i = 1, base = THREAD_BYTES; i <= THREADS; i++, base += THREAD_BYTES) {
        WORD(base + STATE + layout.thread_next) = i % THREADS * THREAD_BYTES + THREAD_BYTES + STATE;
        WORD(base + STATE + layout.thread_id) = base;
        WORD(base + STATE + layout.thread_cframe) = base + CFRAME;
        WORD(base + CFRAME) = base + FRAME;
        WORD(base + FRAME + layout.frame_code) = CODE;
        WORD(base + FRAME + layout.frame_instruction) = CODE + layout.code_bytecode + i;
        WORD(base + (slot_kind == PYTHON_SLOT_INDIRECT ? 0x30 : 0x2d0)) = 100 + i;
        if (slot_kind == PYTHON_SLOT_DIRECT) {
            WORD(base + 0x320) = 1;
            WORD(base + 0x328) = base + STATE;
        } else if (slot_kind == PYTHON_SLOT_INDIRECT) {
            WORD(base + 0x80) = base + SLOT_ARRAY;
            WORD(base + SLOT_ARRAY + 8) = base + STATE;
        }
    }
    return layout;
}

UNIT_TEST(python_threads_are_found_with_any_c_library_though_their_list_is_a_loop)
{
    for (unsigned kind = PYTHON_SLOT_UNKNOWN; kind <= PYTHON_SLOT_INDIRECT; kind++) {
        struct python_layout layout = build_image(kind);
        AUTO(memory_space_close) struct memory_space memory;
        struct space *space = memory_space_open(&memory, image, sizeof(image));
        assert_true(python_find_slot(space, &layout));
        assert_int_equal(layout.slot_kind, kind);
        for (int i = 1; i <= THREADS + 1; i++) {
            struct snapshot thread = {.tid = 100 + i, .thread_pointer = i % 2 * i * THREAD_BYTES};
            struct python_records records = {0};
            python_read_thread(space, &layout, &thread, &records);
            assert_int_equal(records.count, i <= THREADS ? 2 : 0);
            if (records.count)
                assert_int_equal(records.items[0].instruction, i);
            VEC_FREE(&records);
        }
    }
}

UNIT_TEST(python_frames_that_link_in_a_loop_are_dropped)
{
    for (uint64_t length = 1; length < THREADS; length++) {
        struct python_layout layout = build_image(PYTHON_SLOT_UNKNOWN);
        for (uint64_t i = 1; i <= length; i++)
            WORD(i * THREAD_BYTES + FRAME + layout.frame_previous) =
                (i < length ? i + 1 : length / 2 + 1) * THREAD_BYTES + FRAME;
        AUTO(memory_space_close) struct memory_space memory;
        struct python_records records = {0};
        python_read_thread(memory_space_open(&memory, image, sizeof(image)), &layout,
                           &(struct snapshot){.thread_pointer = THREAD_BYTES}, &records);
        assert_true(records.capacity > 0 && records.count == 0);
        VEC_FREE(&records);
    }
}

UNIT_TEST(python_code_that_was_replaced_at_the_same_addresses_has_no_name)
{
    struct python_layout layout = build_image(PYTHON_SLOT_DIRECT);
    AUTO(memory_space_close) struct memory_space memory;
    struct space *space = memory_space_open(&memory, image, sizeof(image));
    struct python_reader reader = {0};
    struct python_record tea = {CODE, python_stamp_code(space, &layout, &reader, CODE), 0};

    assert_int_equal(pwrite(space->memory_fd, "jam", 3, NAME + 40), 3);
    space_forget_pages(space);
    struct python_record jam = {CODE, python_stamp_code(space, &layout, &reader, CODE), 0};
    AUTO(python_codes_free) struct python_codes codes = {0};
    struct frame frame;
    python_codes_begin_stack(&codes);
    for (int round = 0; round < 2; round++) {
        assert_true(python_codes_describe(&codes, space, &layout, &tea, &frame));
        assert_true(frame.is_unnamed);
        assert_true(python_codes_describe(&codes, space, &layout, &jam, &frame));
        assert_string_equal(frame.function, "jam");
        assert_string_equal(frame.file, "shop.py");
    }
}
