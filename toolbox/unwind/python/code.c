#include "unwind/python/code.h"

#include "base/alloc.h"
#include "unwind/characters.h"
#include "unwind/python/lines.h"
#include "unwind/walk.h"

enum {
    SLOT_COUNT = 4096,
    TABLE_MAX_BYTES = 256 << 10,
    STACK_ALLOWANCE_BYTES = 1 << 20,
    CACHED_LINES_MAX_BYTES = 4 << 20,
};

struct python_code {
    uint64_t address;
    uint32_t stamp;
    int32_t first_line;
    const char *name, *file;
    bool is_hidden;
    struct python_lines lines;
};

static const char *read_text(struct space *space, const struct python_span *span)
{
    char characters[FRAME_TEXT_MAX];
    size_t size = MIN(span->size, sizeof(characters));
    if ((span->width != 1 && span->width != 2 && span->width != 4) || !size ||
        !space_read(space, span->address, characters, size))
        return NULL;
    AUTO_BUFFER struct buffer text = {0};
    characters_to_utf8(characters, size / span->width, span->width, &text);
    return space_keep_text(space, buffer_text(&text), text.length);
}

static size_t bytes_of(const struct python_lines *lines)
{
    return lines->capacity * sizeof(*lines->items);
}

static void forget(struct python_codes *codes, struct python_code *code)
{
    codes->line_bytes -= bytes_of(&code->lines);
    VEC_FREE(&code->lines);
    *code = (struct python_code){0};
}

static void forget_all(struct python_codes *codes)
{
    for (size_t i = 0; codes->slots && i < SLOT_COUNT; i++) {
        if (codes->slots[i].stamp)
            forget(codes, &codes->slots[i]);
    }
}

static void read_lines(struct python_codes *codes, struct space *space, unsigned minor,
                       const struct python_span *span, struct python_code *code)
{
    if (span->size > MIN(TABLE_MAX_BYTES, codes->allowance))
        return;
    codes->allowance -= span->size;
    AUTO_FREE uint8_t *table = xcalloc(span->size + 1, 1);
    if (python_read(space, span->address, table, span->size))
        python_lines_decode(minor, table, span->size, code->first_line, &code->lines);
    codes->line_bytes += bytes_of(&code->lines);
}

/* NULL if the code object is no longer the one that was recorded. */
static const struct python_code *find_code(struct python_codes *codes, struct space *space,
                                           const struct python_layout *layout,
                                           const struct python_record *record)
{
    if (!record->stamp)
        return NULL;
    struct python_code *code =
        &codes->slots[python_mix(record->address, record->stamp) % SLOT_COUNT];
    if (code->address == record->address && code->stamp == record->stamp)
        return code;

    struct python_reader reader = {0};
    if (python_stamp_code(space, layout, &reader, record->address) != record->stamp)
        return NULL;
    forget(codes, code);
    *code = (struct python_code){
        .address = record->address,
        .stamp = record->stamp,
        .first_line = reader.code.first_line,
        .name = read_text(space, &reader.code.name),
        .file = read_text(space, &reader.code.file),
        /* From 3.13 a constructor has a stub beneath it, whose name and file are both __init__. */
        .is_hidden = layout->minor >= 13 && reader.code.first_line == 0 &&
                     reader.code.name.address == reader.code.file.address,
    };
    read_lines(codes, space, layout->minor, &reader.code.lines, code);
    return code;
}

void python_codes_begin_stack(struct python_codes *codes)
{
    if (!codes->slots)
        codes->slots = xcalloc(SLOT_COUNT, sizeof(*codes->slots));
    if (codes->line_bytes > CACHED_LINES_MAX_BYTES)
        forget_all(codes);
    codes->allowance = STACK_ALLOWANCE_BYTES;
}

bool python_codes_describe(struct python_codes *codes, struct space *space,
                           const struct python_layout *layout, const struct python_record *record,
                           struct frame *frame)
{
    const struct python_code *code = find_code(codes, space, layout, record);
    if (!code || !code->name) {
        *frame = (struct frame){
            .function = "[unknown Python function]", .language = "python", .is_unnamed = true};
        return true;
    }
    *frame = (struct frame){
        .function = code->name,
        .file = code->file,
        .language = "python",
        .line = record->instruction < 0 ? (uint32_t)MAX(code->first_line, 0)
                                        : python_line_at(&code->lines, record->instruction),
    };
    return !code->is_hidden;
}

void python_codes_free(struct python_codes *codes)
{
    forget_all(codes);
    free(codes->slots);
    *codes = (struct python_codes){0};
}
