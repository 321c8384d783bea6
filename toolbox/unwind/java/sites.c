#include "unwind/java/sites.h"

#include "base/alloc.h"
#include "unwind/java/instruction.h"

enum {
    SLOT_BITS = 11,
    CALL_MAX_BYTES = 7,
};

static bool follows_call(const struct vm *vm, uint64_t pc)
{
    uint8_t bytes[CALL_MAX_BYTES];
    struct instruction call;
    if (!SPACE_READ(vm->space, pc - sizeof(bytes), &bytes))
        return false;
    for (size_t length = 2; length <= sizeof(bytes); length++)
        if (instruction_decode(bytes + sizeof(bytes) - length, length, &call) &&
            call.flow == FLOW_CALL && call.length == length)
            return true;
    return false;
}

static bool examine(const struct vm *vm, struct site *site)
{
    if (site->blob.kind != BLOB_METHOD) {
        site->is_described = site->blob.frame_size != 0;
        return follows_call(vm, site->pc);
    }
    if ((site->is_deopt_handler = is_deopt_handler(vm, &site->blob, site->pc)))
        return true;
    struct debug_info info;
    struct pc_record record;
    debug_info_open(vm, &site->blob, &info);
    bool has_record = debug_info_find(vm, &info, site->pc, &record) && record.pc == site->pc;
    bool is_native_wrapper = !info.records.size;
    site->scope = has_record ? record.scope : 0;
    site->is_described = has_record || is_native_wrapper;
    /* A thread that stopped at a safepoint returns to the poll, which follows no call. */
    return has_record || follows_call(vm, site->pc);
}

struct site *site_at(const struct vm *vm, const struct code_cache *cache, struct sites *sites,
                     uint64_t pc)
{
    if (!code_cache_holds(cache, pc))
        return NULL;
    if (!sites->slots)
        sites->slots = xcalloc(1 << SLOT_BITS, sizeof(*sites->slots));
    struct site *slot = &sites->slots[pc * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS)];
    /* A stub has no number by which to tell that it is still the same, and is quick to find. */
    if (pc && slot->pc == pc && slot->blob.kind == BLOB_METHOD &&
        blob_is_current(vm, slot->blob.address, slot->blob.compile_id))
        return slot;
    struct site site = {.pc = pc};
    if (!code_cache_find(vm, cache, pc, &site.blob) || !examine(vm, &site))
        return NULL;
    free(slot->frames);
    *slot = site;
    return slot;
}

bool site_read_frames(const struct vm *vm, struct site *site)
{
    if (site->frames)
        return true;
    struct debug_info info;
    struct frame frames[SCOPES_MAX];
    debug_info_open(vm, &site->blob, &info);
    if (!(site->frame_count = debug_info_frames(vm, &info, site->scope, frames)))
        return false;
    site->frames = xcalloc(site->frame_count, sizeof(*frames));
    memcpy(site->frames, frames, site->frame_count * sizeof(*frames));
    return true;
}

void sites_free(struct sites *sites)
{
    for (size_t i = 0; sites->slots && i < 1 << SLOT_BITS; i++)
        free(sites->slots[i].frames);
    free(sites->slots);
}
