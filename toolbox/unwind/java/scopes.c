#include "unwind/java/scopes.h"

#include "unwind/java/encodings.h"
#include "unwind/java/methods.h"

/* PcDesc. The first and the last of a method's are only bounds. */
struct stored_record {
    int32_t pc_offset;
    uint32_t scope, objects, flags;
};

static struct address_range between(uint64_t start, uint64_t end)
{
    return (struct address_range){start, end > start ? MIN(end - start, UINT32_MAX) : 0};
}

void debug_info_open(const struct vm *vm, const struct blob *blob, struct debug_info *info)
{
    const struct vm_layout *at = &vm->at;
    uint64_t header = blob->address;
    /* In Java 25 these tables are outside the code cache. */
    uint64_t base = vm->release >= 25 ? vm_word(vm, header + at->nmethod_immutable) : header;
    *info = (struct debug_info){
        .method = vm_word(vm, header + at->nmethod_method),
        .code_start = blob->code_start,
        .records = between(base + vm_u32(vm, header + at->nmethod_pcs),
                           base + vm_u32(vm, header + at->nmethod_pcs_end)),
    };
    uint32_t metadata_offset = vm_u32(vm, header + at->nmethod_metadata);
    if (vm->release >= 25) {
        uint64_t mutable = vm_word(vm, header + at->blob_mutable);
        info->scopes = between(base + vm_u32(vm, header + at->nmethod_scopes),
                               base + vm_u32(vm, header + at->nmethod_immutable_size));
        info->metadata = between(mutable + metadata_offset,
                                 mutable + vm_u32(vm, header + at->blob_mutable_size));
    } else {
        info->scopes = between(vm_word(vm, header + at->nmethod_scopes), info->records.start);
        info->metadata = between(header + metadata_offset, info->scopes.start);
    }
}

/* The nearest record on one side of a PC. One that is at it counts as after it. */
static bool search(const struct vm *vm, const struct debug_info *info, uint64_t pc,
                   bool wants_after, struct pc_record *record)
{
    int64_t wanted = (int64_t)(pc - info->code_start);
    struct stored_record found = {.pc_offset = -1}, stored;
    for (uint64_t low = 0, high = info->records.size / sizeof(stored); low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (!SPACE_READ(vm->space, info->records.start + middle * sizeof(stored), &stored))
            return false;
        bool is_after = stored.pc_offset >= wanted;
        if (is_after == wants_after)
            found = stored;
        if (is_after)
            high = middle;
        else
            low = middle + 1;
    }
    *record = (struct pc_record){.pc = info->code_start + found.pc_offset, .scope = found.scope};
    return found.pc_offset >= 0 && found.pc_offset != INT32_MAX;
}

bool debug_info_find(const struct vm *vm, const struct debug_info *info, uint64_t pc,
                     struct pc_record *record)
{
    return search(vm, info, pc, true, record);
}

bool debug_info_find_before(const struct vm *vm, const struct debug_info *info, uint64_t pc,
                            struct pc_record *record)
{
    return search(vm, info, pc, false, record);
}

struct scope {
    uint32_t caller, bytecode_index;
    uint64_t method;
};

static bool read_scope(const struct vm *vm, const struct debug_info *info, uint32_t offset,
                       struct scope *scope)
{
    uint8_t bytes[3 * PACKED_NUMBER_MAX_BYTES];
    size_t size = MIN(sizeof(bytes), info->scopes.size - offset);
    if (offset >= info->scopes.size ||
        !space_read(vm->space, info->scopes.start + offset, bytes, size))
        return false;
    struct packed_stream stream = packed_stream_of(bytes, size, vm->release);
    scope->caller = packed_number(&stream);
    uint64_t method_index = packed_number(&stream);
    /* It is stored plus 1, so that the method's entry, which is -1, becomes NO_BYTECODE. */
    scope->bytecode_index = packed_number(&stream) - 1;
    if (stream.has_failed || !method_index || method_index > info->metadata.size / 8)
        return false;
    scope->method = vm_word(vm, info->metadata.start + 8 * (method_index - 1));
    return true;
}

size_t debug_info_frames(const struct vm *vm, const struct debug_info *info, uint32_t offset,
                         struct frame frames[static SCOPES_MAX])
{
    struct scope scope = {.caller = offset};
    for (size_t count = 0; scope.caller && count < SCOPES_MAX;) {
        if (!read_scope(vm, info, scope.caller, &scope) ||
            !method_frame(vm, scope.method, scope.bytecode_index, &frames[count]))
            break;
        frames[count++].is_inlined = scope.caller != 0;
        if (!scope.caller && scope.method == info->method)
            return count;
    }
    if (!method_frame(vm, info->method, NO_BYTECODE, &frames[0]))
        return 0;
    frames[0].is_guessed = offset != 0; /* inlined methods may be missing */
    return 1;
}

bool is_deopt_handler(const struct vm *vm, const struct blob *blob, uint64_t pc)
{
    uint64_t handlers[] = {blob->address + vm->at.nmethod_deopt,
                           blob->address + vm->at.nmethod_deopt_handle};
    for (size_t i = 0; i < ARRAY_LENGTH(handlers); i++)
        if (pc == (vm->release >= 25 ? blob->address + vm_u32(vm, handlers[i])
                                     : vm_word(vm, handlers[i])))
            return true;
    return false;
}
