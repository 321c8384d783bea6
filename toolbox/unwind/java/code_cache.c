#include "unwind/java/code_cache.h"

#include <stdio.h>

#include "base/text.h"

enum {
    FREE_SEGMENT = 0xff,
    HOPS_MAX = 4096, /* each goes back by up to 254 segments of 64 or 128 bytes */
    FRAME_WORDS_MAX = 1 << 20,
    STUBS_MAX = 2048,
    KIND_NMETHOD = 1,
};

bool code_cache_open(const struct vm *vm, struct code_cache *cache)
{
    const struct vm_layout *at = &vm->at;
    uint64_t heaps = vm_word(vm, at->code_heaps), items = vm_word(vm, heaps + at->array_items);
    uint32_t heap_count = vm_u32(vm, heaps + at->array_length);
    cache->heap_count = MIN(heap_count, CODE_HEAPS_MAX);
    for (size_t i = 0; i < cache->heap_count; i++) {
        uint64_t heap = vm_word(vm, items + 8 * i);
        cache->heaps[i] = (struct code_heap){
            .start = vm_word(vm, heap + at->heap_memory + at->reserved_start),
            .end = vm_word(vm, heap + at->heap_memory + at->reserved_end),
            .segment_map = vm_word(vm, heap + at->heap_segment_map + at->reserved_start),
            .segment_shift = vm_u32(vm, heap + at->heap_segment_shift) % 32,
        };
    }
    uint64_t queue = vm_word(vm, at->interpreter);
    cache->interpreter = (struct address_range){.start = vm_word(vm, queue + at->queue_start),
                                                .size = vm_u32(vm, queue + at->queue_size)};
    /* The interpreter's blob has been cut to size by the time that there is a second thread. */
    uint64_t thread_count = vm_u32(vm, vm_find(vm, "Threads::_number_of_threads"));
    return cache->heap_count && cache->interpreter.size && thread_count > 1;
}

void code_cache_free(struct code_cache *cache)
{
    VEC_FREE(&cache->stubs);
}

static const struct code_heap *heap_at(const struct code_cache *cache, uint64_t pc)
{
    for (size_t i = 0; i < cache->heap_count; i++)
        if (pc >= cache->heaps[i].start && pc < cache->heaps[i].end)
            return &cache->heaps[i];
    return NULL;
}

bool code_cache_holds(const struct code_cache *cache, uint64_t pc)
{
    return heap_at(cache, pc);
}

/* The map has a byte for each segment, which says how far to go back towards the block's first. */
static uint64_t find_block(const struct vm *vm, const struct code_heap *heap, uint64_t pc)
{
    uint64_t segment = (pc - heap->start) >> heap->segment_shift;
    for (int i = 0; i < HOPS_MAX; i++) {
        uint8_t hop;
        if (!SPACE_READ(vm->space, heap->segment_map + segment, &hop) || hop == FREE_SEGMENT ||
            hop > segment)
            return 0;
        if (!hop)
            return heap->start + (segment << heap->segment_shift);
        segment -= hop;
    }
    return 0;
}

static enum blob_kind kind_of(const struct vm *vm, const struct blob *blob)
{
    bool is_method = vm->at.blob_kind != VM_ABSENT
                         ? vm_u8(vm, blob->address + vm->at.blob_kind) == KIND_NMETHOD
                         : text_list_has("nmethod|native nmethod", "|", blob->name);
    return is_method                                 ? BLOB_METHOD
           : text_ends_with(blob->name, " adapters") ? BLOB_ADAPTER
                                                     : BLOB_STUB;
}

bool code_cache_find(const struct vm *vm, const struct code_cache *cache, uint64_t pc,
                     struct blob *blob)
{
    const struct vm_layout *at = &vm->at;
    const struct code_heap *heap = heap_at(cache, pc);
    uint64_t block = heap ? find_block(vm, heap, pc) : 0;
    if (!block || !vm_u8(vm, block + at->block_is_used))
        return false;
    uint64_t address = block + at->block_size;
    uint32_t frame_words = vm_u32(vm, address + at->blob_frame_words); /* or -1 */
    *blob = (struct blob){
        .address = address,
        .code_start = vm->release >= 25 ? address + vm_u32(vm, address + at->blob_code)
                                        : vm_word(vm, address + at->blob_code),
        .end = address + vm_u32(vm, address + at->blob_size),
        .frame_size = frame_words < FRAME_WORDS_MAX ? 8 * frame_words : 0,
    };
    uint64_t name = vm_word(vm, address + at->blob_name);
    if (!space_read_text(vm->space, name, blob->name, sizeof(blob->name)))
        snprintf(blob->name, sizeof(blob->name), "stub");
    blob->kind = kind_of(vm, blob);
    if (blob->kind == BLOB_METHOD)
        blob->compile_id = vm_u32(vm, address + at->nmethod_id);
    return blob->code_start > address && pc >= blob->code_start && pc < blob->end;
}

bool blob_is_current(const struct vm *vm, uint64_t address, uint32_t compile_id)
{
    return vm_u8(vm, address - vm->at.block_size + vm->at.block_is_used) &&
           vm_u32(vm, address + vm->at.nmethod_id) == compile_id;
}

/* The tables do not describe StubCodeDesc. With another layout, no PC would fall within one. */
struct stub_description {
    uint64_t next, group, name, start, end;
};

static void read_stub_names(const struct vm *vm, struct code_cache *cache)
{
    struct stub_description stub = {.next = vm_word(vm, cache->stub_list)};
    if (stub.next == cache->newest_stub)
        return;
    cache->newest_stub = stub.next;
    cache->stubs.count = 0;
    while (stub.next && cache->stubs.count < STUBS_MAX && SPACE_READ(vm->space, stub.next, &stub))
        VEC_PUSH(&cache->stubs, {stub.start, stub.end, stub.name});
}

bool code_cache_name_stub(const struct vm *vm, struct code_cache *cache, uint64_t pc, char *name,
                          size_t size)
{
    if (cache->stub_list)
        read_stub_names(vm, cache);
    VEC_FOREACH (stub, &cache->stubs)
        if (pc >= stub->start && pc < stub->end && code_cache_holds(cache, stub->start))
            return space_read_text(vm->space, stub->name, name, size);
    return false;
}
