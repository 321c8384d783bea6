#include "unwind/go/places.h"

#include "base/text.h"
#include "unwind/frame.h"

enum {
    INLINE_DEPTH_MAX = 64,
    VALUE_STEPS_MAX = 1 << 18, /* for one place, over all of its tables */
    CACHED_CALLS_MAX = 1 << 18,
    NAME_MAX_BYTES = 16384,        /* before its type arguments are dropped */
    RUNTIME_FUNCTIONS_MAX = 65536, /* the runtime comes early in the index */

    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
    PC_TABLE_INLINE_INDEX = 2,
    DATA_INLINE_TREE = 3,
};

#define TEXTS_MAX_BYTES (64 * MIB)

struct index_entry {
    uint32_t entry, function; /* from the start of the text, and of the functions */
};

/* runtime._func is the head, from Go 1.20 the first line, the tail, and two arrays of offsets. */
struct function {
    struct {
        uint32_t entry, name, arguments, defer_return;
        uint32_t sp_table, file_table, line_table, pc_table_count, unit;
    } head;
    struct {
        uint8_t id, flags, padding, data_count;
    } tail;
    uint64_t arrays;
};

/* One lookup in one function. */
struct lookup {
    struct go_binary *binary;
    struct function function;
    size_t steps_left;
};

static bool read_part(struct go_binary *binary, struct address_range part, uint64_t offset,
                      void *bytes, size_t length)
{
    return offset <= part.size && length <= part.size - offset &&
           go_image_read(&binary->image, part.start + offset, bytes, length);
}

#define READ_PART(binary, part, offset, object)                                                    \
    read_part(binary, (binary)->part, offset, object, sizeof(*(object)))

static bool read_function(struct go_binary *binary, uint64_t number, struct function *function)
{
    struct index_entry index;
    if (!READ_PART(binary, functions, number * sizeof(index), &index))
        return false;
    uint64_t tail = index.function + sizeof(function->head) + (binary->minor < 20 ? 0 : 4);
    function->arrays = tail + sizeof(function->tail);
    return READ_PART(binary, functions, index.function, &function->head) &&
           READ_PART(binary, functions, tail, &function->tail) &&
           function->head.entry == index.entry;
}

static bool find_function(struct go_binary *binary, uint64_t offset, struct function *function)
{
    uint64_t low = 0, high = binary->function_count;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        struct index_entry index;
        if (!READ_PART(binary, functions, middle * sizeof(index), &index))
            return false;
        *(index.entry <= offset ? &low : &high) = middle;
    }
    return read_function(binary, low, function) && function->head.entry <= offset;
}

struct cursor {
    struct go_image *image;
    uint64_t address;
    const uint8_t *bytes;
    size_t available;
};

static bool take_byte(struct cursor *cursor, uint8_t *byte)
{
    if (cursor->available == 0 &&
        !(cursor->bytes = go_image_peek(cursor->image, cursor->address, &cursor->available)))
        return false;
    cursor->address++, cursor->available--;
    *byte = *cursor->bytes++;
    return true;
}

static bool take_varint(struct cursor *cursor, uint32_t *value)
{
    *value = 0;
    uint8_t byte;
    for (unsigned shift = 0; shift < 32 && take_byte(cursor, &byte); shift += 7) {
        *value |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/*
 * A table is pairs of varints: a zigzag change of the value, which starts at -1, and the number of
 * instructions that it then holds for. No change, in any pair but the first, ends it.
 */
static bool value_at(struct lookup *lookup, uint32_t table, uint64_t offset, int32_t *value)
{
    struct go_binary *binary = lookup->binary;
    if (table == 0 || table >= binary->values.size)
        return false;
    struct cursor cursor = {.image = &binary->image, .address = binary->values.start + table};
    uint32_t current = UINT32_MAX, change, length;
    for (uint64_t end = 0; lookup->steps_left > 0;) {
        lookup->steps_left--;
        if (!take_varint(&cursor, &change) || (change == 0 && end > 0) ||
            !take_varint(&cursor, &length))
            return false;
        current += change & 1 ? ~(change >> 1) : change >> 1;
        end += (uint64_t)length * (UNWIND_X86 ? 1 : 4);
        if (offset < end) {
            *value = (int32_t)current;
            return true;
        }
    }
    return false;
}

/* False if it is empty, or has no end. One that does not fit is cut. */
static bool read_text(struct go_binary *binary, struct address_range part, uint32_t offset,
                      char *text, size_t size)
{
    struct cursor cursor = {.image = &binary->image, .address = part.start + offset};
    for (size_t length = 0; (uint64_t)offset + length < part.size; length++) {
        uint8_t byte = 0;
        if (length + 1 < size && !take_byte(&cursor, &byte))
            return false;
        text[length] = (char)byte;
        if (!byte)
            return length > 0;
    }
    return false;
}

static const char *keep(struct go_binary *binary, const char *text)
{
    size_t length = strnlen(text, FRAME_TEXT_MAX);
    if (binary->texts.total_bytes > TEXTS_MAX_BYTES &&
        intern_find(&binary->texts, text, length) < 0)
        return NULL;
    return intern_copy(&binary->texts, text, length);
}

/* As Go prints it: main.Sum[go.shape.int] is main.Sum[...]. */
static const char *function_name(struct go_binary *binary, uint32_t offset)
{
    static const char dots[] = "[...";
    char name[NAME_MAX_BYTES + sizeof(dots)];
    if (!read_text(binary, binary->names, offset, name, NAME_MAX_BYTES))
        return NULL;
    char *open = strchr(name, '['), *close = strrchr(name, ']');
    if (open && close && close > open && !text_after(name, "type:") && !text_after(name, "type.")) {
        memmove(open + strlen(dots), close, strlen(close) + 1);
        memcpy(open, dots, sizeof(dots) - 1);
    }
    return keep(binary, name);
}

/* The number of abi.FuncIDWrapper, which is the last of a list that grows. */
static uint8_t wrapper_id(const struct go_binary *binary)
{
    return binary->minor < 22 ? 21 : binary->minor < 25 ? 22 : 23;
}

static bool add_call(struct lookup *lookup, uint32_t name, uint8_t id, uint64_t offset)
{
    struct go_binary *binary = lookup->binary;
    const struct function *function = &lookup->function;
    struct go_call call = {.function = function_name(binary, name),
                           .is_wrapper = id == wrapper_id(binary)};
    int32_t number, line;
    uint32_t file;
    char path[FRAME_TEXT_MAX + 1];
    if (value_at(lookup, function->head.file_table, offset, &number) && number >= 0 &&
        READ_PART(binary, units, ((uint64_t)function->head.unit + number) * sizeof(file), &file) &&
        read_text(binary, binary->files, file, path, sizeof(path)))
        call.file = keep(binary, path);
    if (call.file && value_at(lookup, function->head.line_table, offset, &line) && line > 0)
        call.line = (uint32_t)line;
    if (call.function)
        VEC_PUSH(&binary->calls, call);
    return call.function;
}

struct inlined_call {
    uint8_t id;
    uint32_t name;
    uint32_t site; /* an instruction that has the position of the call */
};

static bool read_inlined_call(struct go_binary *binary, uint64_t tree, int32_t number,
                              struct inlined_call *call)
{
    bool is_old = binary->minor < 20;
    uint32_t words[5];
    size_t size = (is_old ? 5 : 4) * sizeof(*words);
    if (!go_image_read(&binary->image, tree + (uint64_t)number * size, words, size))
        return false;
    *call = is_old ? (struct inlined_call){(uint8_t)(words[0] >> 16), words[3], words[4]}
                   : (struct inlined_call){(uint8_t)words[0], words[1], words[2]};
    return true;
}

static bool add_calls(struct lookup *lookup, uint64_t offset)
{
    struct go_binary *binary = lookup->binary;
    const struct function *function = &lookup->function;
    uint64_t data = function->arrays + sizeof(uint32_t) * function->head.pc_table_count;
    uint32_t table = 0, tree = UINT32_MAX;
    if (function->head.pc_table_count > PC_TABLE_INLINE_INDEX &&
        function->tail.data_count > DATA_INLINE_TREE &&
        !(READ_PART(binary, functions, function->arrays + sizeof(table) * PC_TABLE_INLINE_INDEX,
                    &table) &&
          READ_PART(binary, functions, data + sizeof(tree) * DATA_INLINE_TREE, &tree)))
        return false;
    for (int depth = 0; table != 0 && tree != UINT32_MAX; depth++) {
        int32_t number;
        struct inlined_call call;
        if (depth == INLINE_DEPTH_MAX || !value_at(lookup, table, offset, &number))
            return false;
        if (number < 0)
            break;
        if (!read_inlined_call(binary, binary->function_data + tree, number, &call) ||
            !add_call(lookup, call.name, call.id, offset))
            return false;
        offset = call.site;
    }
    return add_call(lookup, function->head.name, function->tail.id, offset);
}

/* By name, since the runtime numbers its special functions anew in most releases. */
static enum go_role role_of(const char *name, uint8_t flags)
{
    static const struct {
        const char *name;
        enum go_role role;
    } roles[] = {
        {"runtime.goexit", GO_EXIT},
        {"runtime.sigtramp", GO_CALLED_BY_C},
        {"runtime.cgoSigtramp", GO_CALLED_BY_C},
        {"crosscall2", GO_CALLED_BY_C},
        {"_cgo_topofstack", GO_CALLED_BY_C},
        {"setg_gcc", GO_CALLED_BY_C},
        {"runtime.asyncPreempt", GO_INJECTED},
        {"runtime.sigpanic", GO_INJECTED},
        {"runtime.sigreturn", GO_SIGNAL_RETURN},
        {"runtime.sigreturn__sigaction", GO_SIGNAL_RETURN},
        {"runtime.systemstack_switch", GO_PLACEHOLDER},
        {"runtime.systemstack", GO_SYSTEMSTACK},
        {"runtime.morestack", GO_MORESTACK},
        {"runtime.mcall", GO_MCALL},
        {"runtime.asmcgocall", GO_CALLS_C},
        {"runtime.nanotime1", GO_CALLS_VDSO},
        {"runtime.walltime", GO_CALLS_VDSO},
        {"runtime.vgetrandom1", GO_CALLS_VDSO},
        /* These move the SP, but only to a frame that the table fits. */
        {"runtime.cgocallback", GO_PLAIN},
        {"runtime.morestack_noctxt", GO_PLAIN},
        {"runtime.clone", GO_PLAIN},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(roles); i++) {
        if (text_equal(name, roles[i].name))
            return roles[i].role;
    }
    if (flags & FLAG_WRITES_SP && text_equal(name, "time.now")) /* assembly only on x86-64 */
        return GO_CALLS_VDSO;
    return flags & FLAG_TOP_FRAME ? GO_OUTERMOST : flags & FLAG_WRITES_SP ? GO_MOVES_SP : GO_PLAIN;
}

static struct go_place decode_place(struct go_binary *binary, uint64_t offset, bool is_after_call)
{
    struct lookup lookup = {.binary = binary, .steps_left = VALUE_STEPS_MAX};
    if (!find_function(binary, offset, &lookup.function))
        return (struct go_place){0};
    offset -= lookup.function.head.entry;
    size_t first = binary->calls.count;
    int32_t frame_size;
    /* The runtime makes up return addresses that are a function's entry. */
    if (!value_at(&lookup, lookup.function.head.sp_table, offset, &frame_size) || frame_size < 0 ||
        !add_calls(&lookup, offset - (is_after_call && offset > 0))) {
        binary->calls.count = first;
        return (struct go_place){0};
    }
    const char *name = binary->calls.items[binary->calls.count - 1].function;
    return (struct go_place){.role = role_of(name, lookup.function.tail.flags),
                             .frame_size = (uint32_t)frame_size,
                             .call_count = (uint32_t)(binary->calls.count - first),
                             .first_call = (uint32_t)first};
}

struct go_place go_place_at(struct go_binary *binary, uint64_t address, bool is_after_call)
{
    uint64_t offset = address - binary->text.start;
    if (offset >= binary->text.size)
        return (struct go_place){0};
    if (MAX(binary->calls.count, binary->places.count) >= CACHED_CALLS_MAX) {
        intern_free(&binary->place_keys);
        binary->place_keys = (struct intern_pool){0};
        binary->calls.count = binary->places.count = 0;
    }
    uint64_t key = offset << 1 | is_after_call;
    uint32_t number = intern(&binary->place_keys, &key, sizeof(key));
    if (number == binary->places.count)
        VEC_PUSH(&binary->places, decode_place(binary, offset, is_after_call));
    return binary->places.items[number];
}

uint64_t go_function_named(struct go_binary *binary, const char *name)
{
    struct function function;
    char found[64];
    for (uint64_t i = 0; i < MIN(binary->function_count, RUNTIME_FUNCTIONS_MAX); i++) {
        /* The other one of that name is a wrapper for the other calling convention. */
        if (read_function(binary, i, &function) && function.tail.id != wrapper_id(binary) &&
            read_text(binary, binary->names, function.head.name, found, sizeof(found)) &&
            text_equal(found, name))
            return binary->text.start + function.head.entry;
    }
    return 0;
}
