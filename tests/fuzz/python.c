/* A Python process's memory, from its table of offsets to the merged stack. */
#include "fuzz.h"

#include "tests/unit/memory_space.h"
#include "unwind/python/code.h"
#include "unwind/python/lines.h"
#include "unwind/python/merge.h"
#include "unwind/python/release.h"
#include "unwind/python/threads.h"

enum {
    CODE_TYPE = 0x77,
    TID = 1,
};

static void check_lines(unsigned minor, const struct buffer *input)
{
    AUTO_FREE uint8_t *table = copy_exactly(input->data, input->length);
    struct python_lines lines = {0};
    python_lines_decode(minor, table, input->length, 1, &lines);
    REQUIRE(lines.count <= input->length + 1);
    uint32_t start = 0;
    VEC_FOREACH (run, &lines) {
        REQUIRE(run->end > start && python_line_at(&lines, start) == run->line);
        start = run->end;
    }
    VEC_FREE(&lines);
}

/* The input's first bytes serve as the native stack. No Python frame may be lost or moved. */
static void check_merge(struct python_stack *stack, const struct buffer *input, bool is_cut)
{
    AUTO(walk_free) struct walk walk = {.is_cut = is_cut};
    enum python_role roles[16];
    for (size_t i = 0; i < MIN(input->length, ARRAY_LENGTH(roles)); i++) {
        roles[i] = (enum python_role)(input->data[i] & 3);
        VEC_PUSH(&walk, {.frame.function = "native", .sp = (uint8_t)input->data[i] * 16});
    }
    python_merge(&walk, roles, stack);
    size_t found = 0;
    VEC_FOREACH (item, &walk)
        found += found < stack->count && item->frame.function == stack->items[found].frame.function;
    REQUIRE(found == stack->count || (walk.count == FRAMES_MAX && walk.is_cut));
}

FUZZ_TARGET(python)
{
    unsigned choice = take_choice(input), minor = 9 + (choice & 7) % 6;
    check_lines(minor, input);

    struct python_layout layout;
    uint64_t table[PYTHON_DEBUG_WORDS] = {0};
    memcpy(table, input->data, MIN(input->length, sizeof(table)));
    if (minor <= 12)
        layout = python_fixed_layout(minor, 0);
    else if (!python_layout_from_table(table, minor, 0, &layout))
        return;
    layout.code_type = CODE_TYPE;

    AUTO(memory_space_close) struct memory_space memory;
    struct space *space = memory_space_open(&memory, input->data, input->length);
    struct python_records records = {0};
    python_find_slot(space, &layout);
    python_read_thread(space, &layout, &(struct snapshot){.tid = TID}, &records);

    AUTO(python_codes_free) struct python_codes codes = {0};
    struct python_stack stack = {
        .is_whole = choice & 8, .has_entries = minor > 9, .is_embedded = choice & 16};
    python_codes_begin_stack(&codes);
    VEC_FOREACH (record, &records) {
        struct frame frame;
        if (record->instruction == PYTHON_RECORD_ENTRY && stack.count)
            stack.items[stack.count - 1].entry = record->address;
        else if (python_codes_describe(&codes, space, &layout, record, &frame))
            VEC_ADD(&stack)->frame = frame;
    }
    check_merge(&stack, input, choice & 32);
    VEC_FREE(&stack);
    VEC_FREE(&records);
}
