#include "unwind/java/vm.h"

#include <stdio.h>

#include "base/alloc.h"

enum {
    TABLE_MAX = 4096, /* real tables have about 1000 entries */
    NAME_MAX_BYTES = 128,
};

uint8_t vm_u8(const struct vm *vm, uint64_t address)
{
    uint8_t value;
    return SPACE_READ(vm->space, address, &value) ? value : 0;
}

uint16_t vm_u16(const struct vm *vm, uint64_t address)
{
    uint16_t value;
    return SPACE_READ(vm->space, address, &value) ? value : 0;
}

uint32_t vm_u32(const struct vm *vm, uint64_t address)
{
    uint32_t value;
    return SPACE_READ(vm->space, address, &value) ? value : 0;
}

struct export_search {
    struct vm_exports *exports;
    uint64_t bias;
};

static void note_export(void *context, const char *name, struct address_range range)
{
    const struct export_search *search = context;
    struct vm_exports *exports = search->exports;
    const struct {
        const char *name;
        uint64_t *address;
    } wanted[] = {
        {"gHotSpotVMStructs", &exports->fields},
        {"gHotSpotVMStructEntryArrayStride", &exports->field_stride},
        {"gHotSpotVMStructEntryTypeNameOffset", &exports->field_type},
        {"gHotSpotVMStructEntryFieldNameOffset", &exports->field_name},
        {"gHotSpotVMStructEntryIsStaticOffset", &exports->field_is_static},
        {"gHotSpotVMStructEntryOffsetOffset", &exports->field_offset},
        {"gHotSpotVMStructEntryAddressOffset", &exports->field_address},
        {"gHotSpotVMTypes", &exports->types},
        {"gHotSpotVMTypeEntryArrayStride", &exports->type_stride},
        {"gHotSpotVMTypeEntryTypeNameOffset", &exports->type_name},
        {"gHotSpotVMTypeEntrySizeOffset", &exports->type_size},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(wanted); i++)
        if (strcmp(name, wanted[i].name) == 0)
            *wanted[i].address = range.start + search->bias;
}

bool vm_find_exports(const struct region *library, struct vm_exports *exports)
{
    struct export_search search = {.exports = exports, .bias = library->bias};
    module_each_symbol(library->module, "gHotSpotVM", note_export, &search);
    return exports->fields && exports->types;
}

static bool read_name(const struct vm *vm, uint64_t pointer, char name[static NAME_MAX_BYTES])
{
    return space_read_text(vm->space, vm_word(vm, pointer), name, NAME_MAX_BYTES);
}

static void read_fields(struct vm *vm, const struct vm_exports *exports)
{
    uint64_t entry = vm_word(vm, exports->fields), stride = vm_word(vm, exports->field_stride);
    uint64_t type_at = vm_word(vm, exports->field_type), name_at = vm_word(vm, exports->field_name);
    for (int i = 0; stride && i < TABLE_MAX && vm_word(vm, entry + type_at); i++, entry += stride) {
        char type[NAME_MAX_BYTES], name[NAME_MAX_BYTES];
        if (!read_name(vm, entry + type_at, type) || !read_name(vm, entry + name_at, name))
            continue;
        bool is_static = vm_u32(vm, entry + vm_word(vm, exports->field_is_static));
        uint64_t value_at = vm_word(vm, is_static ? exports->field_address : exports->field_offset);
        uint64_t value;
        if (SPACE_READ(vm->space, entry + value_at, &value))
            VEC_PUSH(vm, {xasprintf("%s::%s", type, name), value});
    }
}

/* A table whose entries each have a name and a word. */
struct named_words {
    const char *prefix;
    uint64_t first, stride, name_at, value_at;
};

static void read_named_words(struct vm *vm, struct named_words table)
{
    char name[NAME_MAX_BYTES];
    uint64_t entry = table.first, value;
    for (int i = 0; table.stride && i < TABLE_MAX; i++, entry += table.stride) {
        if (!vm_word(vm, entry + table.name_at))
            break;
        if (read_name(vm, entry + table.name_at, name) &&
            SPACE_READ(vm->space, entry + table.value_at, &value))
            VEC_PUSH(vm, {xasprintf("%s %s", table.prefix, name), value});
    }
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct vm_entry *)a)->name, ((const struct vm_entry *)b)->name);
}

bool vm_read_tables(struct vm *vm, const struct vm_exports *exports)
{
    vm_free(vm);
    read_fields(vm, exports);
    read_named_words(vm, (struct named_words){.prefix = "sizeof",
                                              .first = vm_word(vm, exports->types),
                                              .stride = vm_word(vm, exports->type_stride),
                                              .name_at = vm_word(vm, exports->type_name),
                                              .value_at = vm_word(vm, exports->type_size)});
    VEC_SORT(vm, compare_entries);
    read_named_words(vm, (struct named_words){.prefix = "flag",
                                              .first = vm_named_word(vm, 0, "JVMFlag::flags"),
                                              .stride = vm_find(vm, "sizeof JVMFlag"),
                                              .name_at = vm_find(vm, "JVMFlag::_name"),
                                              .value_at = vm_find(vm, "JVMFlag::_addr")});
    VEC_SORT(vm, compare_entries);
    /* Constructors fill in part of the tables. They have run once the JVM has an interpreter. */
    return vm_named_word(vm, 0, "AbstractInterpreter::_code") != 0;
}

bool vm_is_before_interpreter(const struct vm *vm)
{
    uint64_t queue;
    return SPACE_READ(vm->space, vm_find(vm, "AbstractInterpreter::_code"), &queue) && !queue;
}

uint64_t vm_find(const struct vm *vm, const char *names)
{
    while (*names) {
        char name[2 * NAME_MAX_BYTES];
        size_t length = strcspn(names, "|");
        snprintf(name, sizeof(name), "%.*s", (int)length, names);
        const struct vm_entry key = {.name = name};
        const struct vm_entry *entry = VEC_SEARCH(vm, &key, compare_entries);
        if (entry)
            return entry->value;
        names += length + (names[length] == '|');
    }
    return VM_ABSENT;
}

bool vm_flag(const struct vm *vm, const char *name)
{
    char key[NAME_MAX_BYTES];
    snprintf(key, sizeof(key), "flag %s", name);
    return vm_u8(vm, vm_find(vm, key));
}

const char *vm_fill_layout(struct vm *vm)
{
#define DESCRIBE(member, names) {&vm->at.member, names},
    const struct {
        uint64_t *value;
        const char *names;
    } required[] = {VM_REQUIRED(DESCRIBE)}, optional[] = {VM_OPTIONAL(DESCRIBE)};
#undef DESCRIBE
    for (size_t i = 0; i < ARRAY_LENGTH(optional); i++)
        *optional[i].value = vm_find(vm, optional[i].names);
    for (size_t i = 0; i < ARRAY_LENGTH(required); i++)
        if ((*required[i].value = vm_find(vm, required[i].names)) == VM_ABSENT)
            return required[i].names;
    return NULL;
}

void vm_free(struct vm *vm)
{
    VEC_FOREACH (entry, vm)
        free(entry->name);
    free(vm->items);
    vm->items = NULL;
    vm->count = vm->capacity = 0;
}
