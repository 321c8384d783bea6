#include "unit.h"

#include "memory_space.h"
#include "unwind/node/names.h"
#include "unwind/node/strings.h"

enum {
    TYPE_SHARED = 200,
    TYPE_SCOPE,
    TYPE_SCRIPT,
    TYPE_DEBUG_INFO,
    TYPE_TWO_BYTE = 0,
    TYPE_ONE_BYTE = 8,
    TYPE_CONCATENATED,
    TYPE_EXTERNAL,
    TYPE_SLICED,
    TYPE_THIN = 13,
};

static const struct v8_layout layout = {
    .shared_name = 16,
    .shared_script = 32,
    .shared_number = 52,
    .scope_variables = 32,
    .shared_type = TYPE_SHARED,
    .scope_type = TYPE_SCOPE,
    .script_type = TYPE_SCRIPT,
};

#define SMALL(number) ((uint64_t)(number) << 32)
#define OBJECT(heap, type, ...)                                                                    \
    add_object(heap, type, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

/* Each object gets a map of its own, in front of it. */
static uint64_t add_object(struct buffer *heap, uint64_t type, const uint64_t *fields, size_t size)
{
    buffer_repeat(heap, 0, -heap->length % 8);
    uint64_t map = heap->length + V8_HEAP_TAG;
    buffer_add(heap, (uint64_t[]){0, type << 32, map}, 24);
    buffer_add(heap, fields, size);
    return map + 16;
}

static uint64_t add_flat(struct buffer *heap, const char *text, size_t length, bool is_wide)
{
    uint64_t string = OBJECT(heap, is_wide ? TYPE_TWO_BYTE : TYPE_ONE_BYTE, SMALL(length));
    for (size_t i = 0; i < length; i++)
        buffer_add(heap, (char[]){text[i], 0}, is_wide ? 2 : 1);
    return string;
}

static uint64_t add_text(struct buffer *heap, const char *text)
{
    return add_flat(heap, text, strlen(text), false);
}

/* The part of `whole` from `start` on, as a tree of any shape. */
static uint64_t add_tree(uint64_t *seed, struct buffer *heap, const char *whole, size_t start,
                         size_t length, int depth)
{
    size_t cut = random_below(seed, length + 1);
    switch (depth ? random_below(seed, 5) : 0) {
    case 0:
        return add_flat(heap, whole + start, length, cut % 2);
    case 1: {
        uint64_t characters = heap->length;
        buffer_add(heap, whole + start, length);
        return OBJECT(heap, TYPE_EXTERNAL, SMALL(length), 0, characters);
    }
    case 2: {
        uint64_t actual = add_tree(seed, heap, whole, start, length, depth - 1);
        return OBJECT(heap, TYPE_THIN, SMALL(length), actual);
    }
    case 3: {
        uint64_t parent = add_tree(seed, heap, whole, 0, strlen(whole), depth - 1);
        return OBJECT(heap, TYPE_SLICED, SMALL(length), parent, SMALL(start));
    }
    default: {
        uint64_t first = add_tree(seed, heap, whole, start, cut, depth - 1);
        uint64_t second = add_tree(seed, heap, whole, start + cut, length - cut, depth - 1);
        return OBJECT(heap, TYPE_CONCATENATED, SMALL(length), first, second);
    }
    }
}

UNIT_TEST(node_strings_read_back_in_any_shape)
{
    uint64_t seed = 1;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        AUTO_BUFFER struct buffer expected = {0}, heap = {0}, text = {0};
        random_text(&seed, "abcdefgh/.", 40, &expected);
        uint64_t string = add_tree(&seed, &heap, buffer_text(&expected), 0, expected.length, 4);
        AUTO(memory_space_close) struct memory_space memory;
        assert_true(
            v8_read_string(memory_space_open(&memory, heap.data, heap.length), string, &text));
        assert_string_equal(buffer_text(&text), buffer_text(&expected));
    }
}

UNIT_TEST(node_string_that_holds_itself_is_refused)
{
    AUTO_BUFFER struct buffer heap = {0}, text = {0};
    uint64_t string = OBJECT(&heap, TYPE_CONCATENATED, SMALL(9), 17, 17);
    assert_int_equal(string, 17);
    AUTO(memory_space_close) struct memory_space memory;
    assert_false(v8_read_string(memory_space_open(&memory, heap.data, heap.length), string, &text));
}

static uint64_t add_function(struct buffer *heap, size_t variables, const char *own_name,
                             const char *inferred_name, bool has_debug_info)
{
    uint64_t variable = add_text(heap, "variable"), path = add_text(heap, "/app/shop.js");
    uint64_t names[] = {add_text(heap, own_name), SMALL(-1), add_text(heap, inferred_name)};
    uint64_t scope = OBJECT(heap, TYPE_SCOPE, 0, 0, SMALL(variables));
    for (size_t i = 0; i < (variables < 75 ? variables : 1); i++)
        buffer_add(heap, &variable, sizeof(variable));
    buffer_repeat(heap, 0, variables * 8);
    buffer_add(heap, names, sizeof(names));
    uint64_t script = OBJECT(heap, TYPE_SCRIPT, 0, path, 0, 0, 0, 0, 0, SMALL(7));
    if (has_debug_info)
        script = OBJECT(heap, TYPE_DEBUG_INFO, 0, 0, script);
    return OBJECT(heap, TYPE_SHARED, 0, scope, 0, script, 0, SMALL(3));
}

UNIT_TEST(node_functions_have_their_own_name_or_an_inferred_one_and_never_a_variables)
{
    static const char *const cases[][3] = {{"own", "inferred", "own"},
                                           {"", "inferred", "inferred"},
                                           {"", "", "(anonymous in shop.js)"}};
    for (size_t round = 0; round < 300; round++) {
        const char *const *texts = cases[round % 3];
        AUTO_BUFFER struct buffer heap = {0};
        uint64_t shared = add_function(&heap, round / 3, texts[0], texts[1], round % 2);
        AUTO(memory_space_close) struct memory_space memory;
        struct space *space = memory_space_open(&memory, heap.data, heap.length);
        AUTO(v8_names_free) struct v8_names names = {0};
        uint32_t stamp = v8_stamp(space, &layout, shared);
        const struct v8_name *name = v8_find_name(&names, space, &layout, shared, stamp);
        assert_non_null(name);
        assert_string_equal(name->function, texts[2]);
        assert_string_equal(name->file, "/app/shop.js");

        /* Another function gets the address before the sample is read. */
        v8_names_free(&names);
        assert_int_equal(pwrite(space->memory_fd, "\4", 1, shared - 1 + layout.shared_number), 1);
        space_forget_pages(space);
        assert_null(v8_find_name(&names, space, &layout, shared, stamp));
    }
}
