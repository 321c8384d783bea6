/* A Node process's heap: a function's name and script, and the strings that hold them. */
#include "fuzz.h"

#include "tests/unit/memory_space.h"
#include "unwind/node/names.h"
#include "unwind/node/strings.h"

FUZZ_TARGET(node)
{
    static const struct v8_layout layout = {
        .shared_name = 16,
        .shared_script = 32,
        .shared_number = 52,
        .scope_variables = 32,
        .shared_type = 200,
        .scope_type = 201,
        .script_type = 202,
    };
    uint64_t object = take_choice(input) * 8 + V8_HEAP_TAG;
    AUTO(memory_space_close) struct memory_space memory;
    struct space *space = memory_space_open(&memory, input->data, input->length);

    AUTO_BUFFER struct buffer text = {0};
    v8_read_string(space, object, &text);
    REQUIRE(text.length <= 3 * FRAME_TEXT_MAX && strlen(buffer_text(&text)) == text.length);

    AUTO(v8_names_free) struct v8_names names = {0};
    uint32_t stamp = v8_stamp(space, &layout, object);
    const struct v8_name *name = v8_find_name(&names, space, &layout, object, stamp);
    REQUIRE(!name || !name->file || (name->function && *name->function));
    REQUIRE(!v8_find_name(&names, space, &layout, object, stamp + 2));
}
