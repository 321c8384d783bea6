/* The frame for an address in machine code. */
#include <inttypes.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "unwind/native/native.h"
#include "unwind/spaces.h"

#define PERF_MAP_GAP_USEC (100 * USEC_PER_MSEC)

static const char *demangled(struct space *space, const char *name)
{
    struct spaces *all = space->all;
    uint32_t number = intern(&all->mangled_names, name, strlen(name));
    if (number == all->plain_names.count) {
        AUTO_BUFFER struct buffer plain = {0};
        const char *shown = *name == '_' && demangle(name, &plain) ? buffer_text(&plain) : name;
        VEC_PUSH(&all->plain_names, space_keep_text(space, shown, SIZE_MAX));
    }
    return all->plain_names.items[number];
}

/* A JIT reuses addresses, so the start of a map alone would give names that are out of date. */
static void read_perf_map(struct space *space)
{
    uint64_t started = monotonic_usec();
    struct short_text path = short_text_of("/tmp/perf-%d.map", space->inner_pid);
    AUTO_CLOSE int fd = space_open_file(space, FILE_IN_ROOT, path.text);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && (uint64_t)status.st_size != space->perf_map_bytes) {
        space->perf_map_bytes = status.st_size;
        AUTO_BUFFER struct buffer text = {0};
        symbols_free(&space->perf_map);
        int result = space->perf_map_bytes > SYMBOL_FILE_MAX_BYTES
                         ? -EFBIG
                         : file_read_fd(fd, SYMBOL_FILE_MAX_BYTES, &text);
        if (result == 0)
            symbols_parse_perf_map(buffer_text(&text), &space->perf_map);
        if (result < 0 || space->perf_map.is_incomplete) {
            space_note_problem(space, "cannot read %s: %s", path.text,
                               errno_describe(result ?: -EFBIG));
            symbols_free(&space->perf_map);
        }
    }
    reread_finish(&space->perf_map_read, started);
}

static struct frame generated_frame(struct space *space, uint64_t address)
{
    if (reread_is_due(&space->perf_map_read, PERF_MAP_GAP_USEC))
        read_perf_map(space);
    const struct symbol *symbol = symbols_covering(&space->perf_map, address);
    if (!symbol)
        return (struct frame){.function = "[generated code]", .is_unnamed = true};
    return (struct frame){
        .function = space_keep_text(space, symbol_name(&space->perf_map, symbol), SIZE_MAX)};
}

/* A profile adds up by function, so there the address is that of the function's start. */
static struct frame file_frame(struct space *space, struct module *module, uint64_t address)
{
    read_function_names(space, module);
    struct frame frame = {.binary = module->path, .build_id = module->build_id, .address = address};
    const struct symbol *symbol = symbols_covering(&module->functions, address);
    struct address_range function = {symbol ? symbol->start : address, 0};
    if (!symbol && !space->wants_exact_addresses)
        module_function_range(module, address, &function);
    if (!space->wants_exact_addresses)
        frame.address = function.start;
    if (symbol) {
        frame.function = demangled(space, symbol_name(&module->functions, symbol));
        return frame;
    }
    const struct segment *first = module->segments.items;
    uint64_t offset = frame.address - (first ? first->address - first->offset : 0);
    AUTO_FREE char *label = xasprintf("%.255s+0x%" PRIx64, module->name, offset);
    frame.function = space_keep_text(space, label, SIZE_MAX);
    frame.is_unnamed = true;
    return frame;
}

void walk_add_native(struct walk *walk)
{
    uint64_t address = walk_place(walk);
    const struct region *region = space_region_at(walk->space, address);
    struct frame frame = {.function = UNKNOWN_FRAME, .is_unnamed = true};
    if (region && region->module)
        frame = file_frame(walk->space, region->module, address - region->bias);
    else if (region)
        frame = generated_frame(walk->space, address);
    frame.language = NATIVE_LANGUAGE;
    walk_add(walk, frame);
}
