#include "unwind/node/names.h"

#include "base/alloc.h"
#include "unwind/node/strings.h"
#include "unwind/walk.h"

enum {
    SLOT_COUNT = 8192,
    SCRIPT_NAME = 16,
    SCOPE_VARIABLE_COUNT = 24,
    SCOPE_LISTED_NAMES_LIMIT = 75, /* from this count on, one hash table has the variables' names */
    DEBUG_INFO_SCRIPT = 24,
};

/*
 * A function's ScopeInfo has the names of its variables, a word on each, and then its own name, a
 * number, and the name that V8 inferred from an assignment.
 */
static bool read_scope_name(struct space *space, const struct v8_layout *layout, uint64_t scope,
                            struct buffer *name)
{
    uint64_t count, fields[3];
    if (!v8_read(space, scope, SCOPE_VARIABLE_COUNT, &count, sizeof(count)) || (uint32_t)count)
        return false;
    count >>= 32;
    uint64_t skipped = count + (count < SCOPE_LISTED_NAMES_LIMIT ? count : 1);
    if (!v8_read(space, scope, layout->scope_variables + skipped * 8, fields, sizeof(fields)) ||
        (uint32_t)fields[1] || (fields[0] && !v8_read_string(space, fields[0], name)))
        return false;
    if (!name->length && !v8_read_string(space, fields[2], name))
        buffer_set_length(name, 0);
    return true;
}

static bool read_function_name(struct space *space, const struct v8_layout *layout, uint64_t shared,
                               struct buffer *name)
{
    uint64_t holder;
    uint32_t number;
    if (!v8_read(space, shared, layout->shared_name, &holder, sizeof(holder)) ||
        !v8_read(space, shared, layout->shared_number, &number, sizeof(number)))
        return false;
    if (v8_type(space, holder) != layout->scope_type)
        return !holder || v8_read_string(space, holder, name);
    /* Number 0 is a script's or a module's top level, whose scope has other fields and no name. */
    return number == 0 || read_scope_name(space, layout, holder, name);
}

/* 0 for a builtin. */
static uint64_t find_script(struct space *space, const struct v8_layout *layout, uint64_t shared)
{
    uint64_t script = v8_field(space, shared, layout->shared_script);
    /* Before Node 22, a debugger or a coverage tool puts a DebugInfo in between. */
    if (v8_type(space, script) != layout->script_type)
        script = v8_field(space, script, DEBUG_INFO_SCRIPT);
    return v8_type(space, script) == layout->script_type ? script : 0;
}

static const char *keep(struct space *space, const struct buffer *text)
{
    return text->length ? space_keep_text(space, text->data, text->length) : NULL;
}

const struct v8_name *v8_find_name(struct v8_names *names, struct space *space,
                                   const struct v8_layout *layout, uint64_t shared, uint32_t stamp)
{
    if (!stamp)
        return NULL;
    if (!names->slots)
        names->slots = xcalloc(SLOT_COUNT, sizeof(*names->slots));
    struct v8_name *slot = &names->slots[(shared / 8 ^ stamp / 2) % SLOT_COUNT];
    if (slot->shared == shared && slot->stamp == stamp)
        return slot;

    AUTO_BUFFER struct buffer name = {0}, file = {0};
    if (v8_stamp(space, layout, shared) != stamp ||
        !read_function_name(space, layout, shared, &name))
        return NULL;
    uint64_t script = find_script(space, layout, shared);
    if (!v8_read_string(space, v8_field(space, script, SCRIPT_NAME), &file))
        buffer_set_length(&file, 0);
    /* A profile adds up frames by name, and many functions have none. */
    if (!name.length && file.length)
        buffer_printf(&name, "(anonymous in %s)",
                      strchr(file.data, '/') ? strrchr(file.data, '/') + 1 : file.data);
    else if (!name.length && script)
        buffer_add_text(&name, "(anonymous)");
    *slot = (struct v8_name){shared, stamp, keep(space, &name), keep(space, &file)};
    return slot;
}

void v8_names_free(struct v8_names *names)
{
    free(names->slots);
    names->slots = NULL;
}
