#include "unwind/python/release.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"

enum {
    OLDEST_MINOR = 9,
    FIRST_MINOR_WITH_TABLE = 13,
    NEWEST_MINOR = 14,
    LEVEL_CANDIDATE = 0xc, /* the layout is frozen from the first release candidate on */
    TABLE_FREE_THREADED = 2,
    OFFSET_MAX = 1 << 20,
    ZEROED_MAX_BYTES = 4 << 20,
};

#define ONLY_NATIVE ", so its stacks have only native frames."

static const struct {
    unsigned runtime_interpreters;
    struct python_layout layout;
} fixed_layouts[] = {
    /* clang-format off */
    [9] = {32, {
        .interpreter_threads = 8, .thread_next = 8, .thread_id = 176, .thread_frame = 24,
        .frame_previous = 24, .frame_code = 32, .frame_instruction = 104,
        .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
        .ascii_characters = 48, .wide_characters = 72}},
    [10] = {32, {
        .interpreter_threads = 8, .thread_next = 8, .thread_id = 176, .thread_frame = 24,
        .thread_cframe = 48, .cframe_previous = 8,
        .frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
        .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
        .ascii_characters = 48, .wide_characters = 72}},
    [11] = {40, {
        .interpreter_threads = 16, .thread_next = 8, .thread_id = 152,
        .thread_cframe = 56, .cframe_previous = 16, .cframe_frame = 8,
        .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_entry_mark = 68,
        .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 72,
        .code_bytecode = 184, .ascii_characters = 48, .wide_characters = 72}},
    [12] = {40, {
        .interpreter_threads = 72, .thread_next = 8, .thread_id = 136,
        .thread_cframe = 56, .cframe_previous = 8, .cframe_frame = 0,
        .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_entry_mark = 70,
        .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 68,
        .code_bytecode = 192, .ascii_characters = 40, .wide_characters = 56}},
    /* clang-format on */
};

/* Which word of the table has each offset, in 3.13 and in 3.14. */
#define TABLE_WORD(member, ...)                                                                    \
    {                                                                                              \
        offsetof(struct python_layout, member),                                                    \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
static const struct {
    size_t member;
    uint8_t word[NEWEST_MINOR - FIRST_MINOR_WITH_TABLE + 1];
} table_words[] = {
    TABLE_WORD(interpreter_next, 8, 8),   TABLE_WORD(interpreter_threads, 9, 9),
    TABLE_WORD(thread_next, 21, 24),      TABLE_WORD(thread_frame, 23, 26),
    TABLE_WORD(thread_id, 24, 27),        TABLE_WORD(frame_previous, 29, 32),
    TABLE_WORD(frame_code, 30, 33),       TABLE_WORD(frame_instruction, 31, 34),
    TABLE_WORD(frame_entry_mark, 33, 36), TABLE_WORD(code_file, 35, 40),
    TABLE_WORD(code_name, 37, 42),        TABLE_WORD(code_lines, 38, 43),
    TABLE_WORD(code_first_line, 39, 44),  TABLE_WORD(code_bytecode, 43, 48),
};
static const unsigned table_word_of_interpreters = 5;

static unsigned bytes_to_hold(unsigned a, unsigned b, unsigned c, unsigned d)
{
    return MAX(MAX(a, b), MAX(c, d)) / 8 * 8 + 8;
}

static bool measure_objects(struct python_layout *layout)
{
    layout->frame_bytes = bytes_to_hold(layout->frame_previous, layout->frame_code,
                                        layout->frame_instruction, layout->frame_entry_mark);
    layout->code_bytes = bytes_to_hold(layout->code_name, layout->code_file, layout->code_lines,
                                       layout->code_first_line);
    return MAX(layout->frame_bytes, layout->code_bytes) <= PYTHON_FIELDS_MAX_BYTES;
}

struct python_layout python_fixed_layout(unsigned minor, uint64_t runtime)
{
    struct python_layout layout = fixed_layouts[minor].layout;
    layout.minor = minor;
    layout.first_interpreter = runtime + fixed_layouts[minor].runtime_interpreters;
    measure_objects(&layout);
    return layout;
}

bool python_layout_from_table(const uint64_t table[PYTHON_DEBUG_WORDS], unsigned minor,
                              uint64_t runtime, struct python_layout *layout)
{
    if (minor < FIRST_MINOR_WITH_TABLE || minor > NEWEST_MINOR ||
        memcmp(table, "xdebugpy", 8) != 0 || table[1] >> 16 != (3 << 8 | minor) ||
        table[table_word_of_interpreters] > OFFSET_MAX)
        return false;
    *layout = (struct python_layout){
        .first_interpreter = runtime + table[table_word_of_interpreters],
        .minor = minor,
        .ascii_characters = 40,
        .wide_characters = 56,
    };
    for (size_t i = 0; i < ARRAY_LENGTH(table_words); i++) {
        uint64_t offset = table[table_words[i].word[minor - FIRST_MINOR_WITH_TABLE]];
        if (offset > OFFSET_MAX)
            return false;
        *(__u32 *)((char *)layout + table_words[i].member) = offset;
    }
    return layout->thread_frame != 0 && measure_objects(layout);
}

/* The program comes first: one that embeds libpython can have its own copy of a variable. */
static struct address_range find_symbol(struct space *space, const struct region *interpreter,
                                        const char *name)
{
    const struct region *program = space_program(space);
    struct address_range range;
    if (program && program->module && module_find_symbol(program->module, name, &range))
        return (struct address_range){range.start + program->bias, range.size};
    if (module_find_symbol(interpreter->module, name, &range))
        return (struct address_range){range.start + interpreter->bias, range.size};
    return (struct address_range){0};
}

static bool find_interpreter(struct space *space, struct region *interpreter)
{
    const struct region *region = space_program(space);
    /* libpython3.so is a stub beside the real one. */
    static const char *const libraries[] = {"libpython3.1", "libpython3.", "libpython2."};
    for (size_t i = 0;; i++) {
        if (region && region->module && region_symbol(region, "Py_GetVersion")) {
            *interpreter = *region;
            return true;
        }
        if (i == ARRAY_LENGTH(libraries))
            return false;
        region = space_library(space, libraries[i]);
    }
}

/* In the form of Py_Version, which came with 3.11; 0 for a release before 3.9. */
static uint32_t find_version(const struct region *interpreter, struct python_release *release)
{
    struct address_range symbol;
    uint32_t version = 0;
    if (module_find_symbol(interpreter->module, "Py_Version", &symbol)) {
        if (module_read(interpreter->module, symbol.start, &version, sizeof(version)))
            snprintf(release->version, sizeof(release->version), "%u.%u.%u", version >> 24,
                     version >> 16 & 0xff, version >> 8 & 0xff);
        return version;
    }
    /* Each of these functions was new in that release. A file's name can be anything. */
    unsigned minor = region_symbol(interpreter, "PyType_GetQualName") ? 0
                     : region_symbol(interpreter, "PyIter_Send")      ? 10
                     : region_symbol(interpreter, "PyCMethod_New")    ? 9
                                                                      : 0;
    if (!minor)
        return 0;
    snprintf(release->version, sizeof(release->version), "3.%u", minor);
    return 3 << 24 | minor << 16 | LEVEL_CANDIDATE << 4;
}

/* Returns the problem, or NULL. */
static const char *find_layout(struct module *module, uint32_t version,
                               struct python_release *release)
{
    unsigned minor = version >> 16 & 0xff;
    if (version >> 24 != 3 || minor < OLDEST_MINOR || minor > NEWEST_MINOR)
        return "cgdbg reads Python 3.9 to 3.14, and this is another release" ONLY_NATIVE;
    if ((version >> 4 & 0xf) < LEVEL_CANDIDATE)
        return "This Python is an alpha or a beta release" ONLY_NATIVE;
    if (!UNWIND_X86)
        return "cgdbg reads Python's frames only on x86-64" ONLY_NATIVE;
    if (!release->runtime.start)
        return "This Python does not export _PyRuntime" ONLY_NATIVE;

    if (minor < FIRST_MINOR_WITH_TABLE) {
        release->layout = python_fixed_layout(minor, release->runtime.start);
        return NULL;
    }
    uint64_t table[PYTHON_DEBUG_WORDS];
    struct address_range symbol;
    /* From the file, since the loader may not have mapped the data yet. */
    if (!module_find_symbol(module, "_PyRuntime", &symbol) ||
        !module_read(module, symbol.start, table, sizeof(table)) ||
        !python_layout_from_table(table, minor, release->runtime.start, &release->layout))
        return "This Python's table of offsets cannot be read" ONLY_NATIVE;
    return table[TABLE_FREE_THREADED] ? "This Python is a free-threaded build" ONLY_NATIVE : NULL;
}

bool python_release_find(struct space *space, struct python_release *release)
{
    struct region interpreter;
    if (!find_interpreter(space, &interpreter))
        return false;
    *release = (struct python_release){
        .module = interpreter.module,
        .runtime = find_symbol(space, &interpreter, "_PyRuntime"),
        .loop = find_symbol(space, &interpreter, "_PyEval_EvalFrameDefault"),
    };
    if (module_find_section(interpreter.module, ".bss", &release->zeroed))
        release->zeroed.start += interpreter.bias;
    release->problem =
        find_layout(interpreter.module, find_version(&interpreter, release), release);
    release->layout.code_type = find_symbol(space, &interpreter, "PyCode_Type").start;
    if (!release->problem && !release->layout.code_type)
        release->problem = "This Python does not export PyCode_Type" ONLY_NATIVE;
    return true;
}

/* The length of the "3.9.18" that sys.version starts with, or 0 if this is another text. */
static size_t version_length(const char *text)
{
    size_t length = 0;
    for (int part = 0; part < 3; part++) {
        size_t digits = 0;
        while (digits < 2 && text[length + digits] >= '0' && text[length + digits] <= '9')
            digits++;
        length += digits;
        if (!digits || text[length++] != (part < 2 ? '.' : ' '))
            return 0;
    }
    return text[length] == '(' || text[length] == '|' ? length - 1 : 0;
}

void python_release_complete_version(struct space *space, struct python_release *release)
{
    size_t known = strlen(release->version), size = MIN(release->zeroed.size, ZEROED_MAX_BYTES);
    if (strchr(release->version, '.') != strrchr(release->version, '.'))
        return;
    /* Py_GetVersion() has left the text in a static buffer. */
    AUTO_FREE char *bytes = xcalloc(size + 1, 1);
    if (!space_read(space, release->zeroed.start, bytes, size))
        return;
    for (size_t at = 0; at < size; at += 8) {
        size_t length = version_length(bytes + at);
        if (length && strncmp(bytes + at, release->version, known) == 0) {
            snprintf(release->version, sizeof(release->version), "%.*s", (int)length, bytes + at);
            return;
        }
    }
}
