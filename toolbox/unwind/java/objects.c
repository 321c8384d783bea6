#include "unwind/java/objects.h"

#include "unwind/java/encodings.h"
#include "unwind/java/methods.h"

enum {
    FIELD_TABLE_MAX = 4096, /* bytes; only a few classes of the JDK are searched */
    SUPERS_MAX = 16,
    STRING_MAX_BYTES = 1024,
    COMPACT_CLASS_SHIFT = 42,
    MARK_FORWARDED = 3,
};

static bool has_name(const struct vm *vm, uint64_t pool, uint32_t index, const char *name)
{
    char text[64];
    return pool_read_text(vm, pool, index, text, sizeof(text)) && strcmp(text, name) == 0;
}

/* Before Java 21. The JVM's own fields come after those that the class declares. */
static uint32_t search_field_array(const struct vm *vm, uint64_t class, uint64_t array,
                                   const char *name)
{
    enum {
        STATIC = 8,
        TAG_BITS = 2,
    };
    struct {
        uint16_t access, name, type, initial_value, offset_low, offset_high;
    } field;
    uint64_t pool = vm_word(vm, class + vm->at.class_pool);
    size_t count = vm_u16(vm, class + vm_find(vm, "InstanceKlass::_java_fields_count"));
    for (size_t i = 0; i < MIN(count, FIELD_TABLE_MAX / sizeof(field)); i++)
        if (SPACE_READ(vm->space, array + sizeof(int32_t) + i * sizeof(field), &field) &&
            !(field.access & STATIC) && has_name(vm, pool, field.name, name))
            return ((uint32_t)field.offset_high << 16 | field.offset_low) >> TAG_BITS;
    return 0;
}

uint32_t class_field_offset(const struct vm *vm, uint64_t class, const char *name)
{
    uint64_t array = vm_word(vm, class + vm->at.class_fields);
    if (vm->release < 21)
        return search_field_array(vm, class, array, name);
    uint8_t bytes[FIELD_TABLE_MAX];
    size_t size = vm_u32(vm, array);
    size = MIN(size, sizeof(bytes));
    if (!space_read(vm->space, array + sizeof(int32_t), bytes, size))
        return 0;
    uint64_t pool = vm_word(vm, class + vm->at.class_pool);
    struct packed_stream stream = packed_stream_of(bytes, size, vm->release);
    for (uint32_t left = packed_field_count(&stream); left; left--) {
        struct packed_field field = packed_field(&stream);
        if (stream.has_failed)
            break;
        if (!field.is_static && !field.is_injected && has_name(vm, pool, field.name_index, name))
            return field.offset;
    }
    return 0;
}

uint64_t class_find_super(const struct vm *vm, uint64_t class, const char *name)
{
    char found[128];
    for (int i = 0; class && i < SUPERS_MAX; i++, class = vm_word(vm, class + vm->at.class_super))
        if (class_read_name(vm, class, found, sizeof(found)) && strcmp(found, name) == 0)
            return class;
    return 0;
}

void objects_open(struct objects *objects, const struct vm *vm)
{
    uint64_t heap = vm_named_word(vm, 0, "Universe::_collectedHeap");
    uint64_t string =
        vm_named_word(vm, 0,
                      "vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]|"
                      "SystemDictionary::_well_known_klasses[SystemDictionary::String_klass_knum]");
    *objects = (struct objects){
        .vm = vm,
        .has_narrow_references = vm_flag(vm, "UseCompressedOops"),
        .has_narrow_classes = vm_flag(vm, "UseCompressedClassPointers"),
        .has_compact_headers = vm_flag(vm, "UseCompactObjectHeaders"),
        .reference_base = vm_named_word(vm, 0,
                                        "CompressedOops::_base|CompressedOops::_narrow_oop._base|"
                                        "Universe::_narrow_oop._base"),
        .reference_shift = vm_u32(vm, vm_find(vm, "CompressedOops::_shift|"
                                                  "CompressedOops::_narrow_oop._shift|"
                                                  "Universe::_narrow_oop._shift")),
        .class_base = vm_named_word(vm, 0,
                                    "CompressedKlassPointers::_base|"
                                    "CompressedKlassPointers::_narrow_klass._base|"
                                    "Universe::_narrow_klass._base"),
        .class_shift = vm_u32(vm, vm_find(vm, "CompressedKlassPointers::_shift|"
                                              "CompressedKlassPointers::_narrow_klass._shift|"
                                              "Universe::_narrow_klass._shift")),
        .is_zgc = vm_flag(vm, "UseZGC"),
        .is_shenandoah = vm_flag(vm, "UseShenandoahGC"),
        .string_class = string,
        .string_bytes = class_field_offset(vm, string, "value"),
        .string_coding = class_field_offset(vm, string, "coder"),
        .collection_count = heap + vm_find(vm, "CollectedHeap::_total_collections"),
        .is_collecting =
            heap + vm_find(vm, "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active"),
    };
    objects->reference_shift %= 32;
    objects->class_shift %= 32;
    if (objects->is_zgc)
        zgc_open(vm, &objects->zgc);
}

bool objects_epoch(const struct objects *objects, uint64_t *epoch)
{
    const struct vm *vm = objects->vm;
    *epoch = vm_u32(vm, objects->collection_count);
    if (objects->is_zgc)
        *epoch += vm_word(vm, objects->zgc.good_colour) << 16;
    return !vm_u8(vm, objects->is_collecting);
}

uint64_t object_of_root(const struct objects *objects, uint64_t root)
{
    if (objects->is_zgc)
        return zgc_resolve(objects->vm, &objects->zgc, root);
    /* Shenandoah leaves the new address in the old copy, until it has corrected every reference. */
    uint64_t mark = objects->is_shenandoah ? vm_word(objects->vm, root) : 0;
    return (mark & MARK_FORWARDED) == MARK_FORWARDED ? mark - MARK_FORWARDED : root;
}

uint64_t object_field(const struct objects *objects, uint64_t object, uint32_t offset)
{
    if (!object || !offset)
        return 0;
    if (!objects->has_narrow_references)
        return object_of_root(objects, vm_word(objects->vm, object + offset));
    uint64_t narrow = vm_u32(objects->vm, object + offset);
    return narrow ? object_of_root(objects,
                                   objects->reference_base + (narrow << objects->reference_shift))
                  : 0;
}

uint64_t object_class(const struct objects *objects, uint64_t object)
{
    const struct vm *vm = objects->vm;
    if (!object)
        return 0;
    if (!objects->has_narrow_classes)
        return vm_word(vm, object + 8);
    uint64_t narrow = objects->has_compact_headers ? vm_word(vm, object) >> COMPACT_CLASS_SHIFT
                                                   : vm_u32(vm, object + 8);
    return narrow ? objects->class_base + (narrow << objects->class_shift) : 0;
}

bool object_read_string(const struct objects *objects, uint64_t string, char *text, size_t size)
{
    const struct vm *vm = objects->vm;
    if (!objects->string_coding || object_class(objects, string) != objects->string_class)
        return false;
    uint64_t array = object_field(objects, string, objects->string_bytes);
    uint64_t array_class = object_class(objects, array);
    char type[4];
    if (!class_read_name(vm, array_class, type, sizeof(type)) || strcmp(type, "[B") != 0)
        return false;
    uint64_t length_at = objects->has_compact_headers ? 8 : objects->has_narrow_classes ? 12 : 16;
    uint8_t header_size = vm_u32(vm, array_class + vm->at.class_layout) >> 16;
    uint8_t bytes[STRING_MAX_BYTES];
    size_t length = vm_u32(vm, array + length_at);
    length = MIN(length, sizeof(bytes));
    if (!space_read(vm->space, array + header_size, bytes, length))
        return false;
    java_string_to_utf8(bytes, length, vm_u8(vm, string + objects->string_coding), text, size);
    return true;
}
