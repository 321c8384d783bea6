#include "unwind/java/methods.h"

#include "unwind/java/encodings.h"
#include "unwind/walk.h"

enum {
    HAS_LINE_TABLE = 1,
    LINE_TABLE_MAX = 32 * 1024, /* a line takes one byte, or a few if it is out of order */
};

static bool symbol_read(const struct vm *vm, uint64_t symbol, char *text, size_t size)
{
    size_t length = symbol ? vm_u16(vm, symbol + vm->at.symbol_length) : 0;
    length = MIN(length, size - 1);
    text[length] = '\0';
    /* The JVM's kind of UTF-8 has no byte that is 0. */
    return length && space_read(vm->space, symbol + vm->at.symbol_text, text, length) &&
           strlen(text) == length;
}

bool pool_read_text(const struct vm *vm, uint64_t pool, uint32_t index, char *text, size_t size)
{
    return index && index < vm_u32(vm, pool + vm->at.pool_length) &&
           symbol_read(vm, vm_word(vm, pool + vm->at.pool_entries + UINT64_C(8) * index), text,
                       size);
}

bool class_read_name(const struct vm *vm, uint64_t class, char *name, size_t size)
{
    if (!symbol_read(vm, vm_word(vm, class + vm->at.class_name), name, size))
        return false;
    java_class_name_to_source(name);
    return true;
}

struct address_range method_bytecodes(const struct vm *vm, uint64_t method)
{
    uint64_t constant_part = vm_word(vm, method + vm->at.method_constant_part);
    return (struct address_range){.start = constant_part + vm->at.method_code,
                                  .size = vm_u16(vm, constant_part + vm->at.method_code_size)};
}

/* The table follows the bytecodes. Only the size of all that is kept with them is known. */
static uint32_t line_at(const struct vm *vm, uint64_t constant_part, uint32_t bytecode_index)
{
    uint32_t code_size = vm_u16(vm, constant_part + vm->at.method_code_size);
    uint64_t start = vm->at.method_code + code_size;
    uint64_t end = UINT64_C(8) * vm_u32(vm, constant_part + vm->at.method_words);
    if (bytecode_index >= code_size || start >= end ||
        !(vm_u16(vm, constant_part + vm->at.method_flags) & HAS_LINE_TABLE))
        return 0;
    uint8_t table[LINE_TABLE_MAX];
    size_t size = MIN(end - start, sizeof(table));
    if (!space_read(vm->space, constant_part + start, table, size))
        return 0;
    return packed_line_at(packed_stream_of(table, size, vm->release), bytecode_index);
}

static const char *source_file(const struct vm *vm, uint64_t class)
{
    char file[256];
    uint64_t pool = vm_word(vm, class + vm->at.class_pool);
    uint32_t index = vm_u16(vm, (vm->release == 11 ? class : pool) + vm->at.source_file_index);
    if (!pool_read_text(vm, pool, index, file, sizeof(file)))
        return NULL;
    return space_keep_text(vm->space, file, strlen(file));
}

bool method_frame(const struct vm *vm, uint64_t method, uint32_t bytecode_index,
                  struct frame *frame)
{
    uint64_t constant_part = vm_word(vm, method + vm->at.method_constant_part);
    uint64_t pool = vm_word(vm, constant_part + vm->at.method_pool);
    uint64_t class = vm_word(vm, pool + vm->at.pool_holder);
    char name[FRAME_TEXT_MAX];
    if (!class || !class_read_name(vm, class, name, sizeof(name) * 3 / 4))
        return false;
    size_t length = strlen(name);
    name[length++] = '.';
    if (!pool_read_text(vm, pool, vm_u16(vm, constant_part + vm->at.method_name_index),
                        name + length, sizeof(name) - length))
        return false;
    *frame = (struct frame){.function = space_keep_text(vm->space, name, strlen(name)),
                            .file = source_file(vm, class),
                            .line = line_at(vm, constant_part, bytecode_index),
                            .language = "java"};
    return true;
}
