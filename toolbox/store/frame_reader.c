#include "store/frame_reader.h"

#include <zstd.h>

#include "base/alloc.h"
#include "base/text.h"

/* For all that one chunk decodes to. 10,000 containers take about a quarter of it. */
#define CHUNK_BUDGET_BYTES (512 * MIB)
#define INTERVAL_MAX_USEC (3600 * USEC_PER_SEC)
/* In the year 2255, so that sums of times cannot overflow. */
#define TIME_MAX_USEC (UINT64_C(1) << 53)

static void free_run(struct replayed_run *run)
{
    if (!run)
        return;
    fields_free(recorded_name_fields(), &run->name);
    fields_free(recorded_fields(), &run->run);
    VEC_FREE(&run->places);
    free(run);
}

static void free_slots(struct frame_reader *reader)
{
    VEC_FOREACH (slot, &reader->slots)
        free_run(*slot);
    reader->slots.count = 0;
}

static bool read_object(struct frame_reader *reader, const char *type, struct wire bytes,
                        void *object, struct figure_places *places)
{
    return object_read(&(struct object_reader){&reader->schema, &reader->budget, places},
                       schema_find(&reader->schema, type), bytes, object);
}

static bool take_schema(struct frame_reader *reader, struct wire bytes)
{
    free_slots(reader);
    reader->budget = CHUNK_BUDGET_BYTES;
    struct buffer *known = &reader->schema_text;
    if (known->length > 0 && known->length == wire_length(bytes) &&
        memcmp(known->data, bytes.at, known->length) == 0)
        return true;
    buffer_set_length(known, 0);
    AUTO_FREE char *text = xstrndup(bytes.at, wire_length(bytes));
    char *cursor = text;
    uint64_t version =
        figure_parse(text_after(text_next_line(&cursor), RECORDING_FORMAT " ")).value;
    if (version > RECORDING_VERSION)
        reader->newer_version = version;
    if (version != RECORDING_VERSION ||
        !schema_parse(cursor, frame_objects_fields(), &reader->schema))
        return false;
    buffer_add(known, bytes.at, wire_length(bytes));
    return true;
}

static bool take_head(struct frame_reader *reader, struct wire bytes, bool is_key)
{
    struct frame_head head = {0};
    bool is_read = read_object(reader, "head", bytes, &head, &reader->scratch) &&
                   head.time_usec.value > 0 && head.time_usec.value < TIME_MAX_USEC &&
                   head.interval_usec.value > 0 && head.interval_usec.value <= INTERVAL_MAX_USEC;
    bool is_next = reader->is_in_step && head.number.value == reader->head.number.value + 1;
    if (!is_read || !(is_key || is_next)) {
        fields_free(frame_head_fields(), &head);
        return false;
    }
    if (!is_key) {
        string_replace(&head.boot_id, reader->head.boot_id);
        string_replace(&head.cgroup_layout, reader->head.cgroup_layout);
    }
    fields_free(frame_head_fields(), &reader->head);
    reader->head = head;
    reader->follows_break = !is_next;
    return true;
}

static bool may_be_wanted(const struct frame_reader *reader, struct wire bytes)
{
    return reader->wants && (!reader->clue || memmem(bytes.at, wire_length(bytes), reader->clue,
                                                     strlen(reader->clue)));
}

/* A frame has each slot at most once, and in any order. */
static bool is_in_frame(const struct frame_reader *reader, const struct replayed_run *run)
{
    VEC_FOREACH (each, &reader->runs)
        if (*each == run)
            return true;
    return false;
}

static bool take_whole(struct frame_reader *reader, struct wire bytes)
{
    uint64_t slot, name_length;
    if (!wire_take_varint(&bytes, &slot) || !wire_take_varint(&bytes, &name_length) ||
        slot > reader->slots.count || slot >= SLOTS_MAX || name_length > wire_length(bytes))
        return false;
    struct replayed_run **place =
        slot < reader->slots.count ? &reader->slots.items[slot] : VEC_ADD(&reader->slots);
    if (*place && is_in_frame(reader, *place))
        return false;
    free_run(TAKE_POINTER(*place));
    struct wire name = {bytes.at, bytes.at + name_length};
    if (!may_be_wanted(reader, name))
        return true;
    struct replayed_run *run = *place = xcalloc(1, sizeof(*run));
    if (!read_object(reader, "name", name, &run->name, &reader->scratch) || !run->name.name)
        return false;
    if (!reader->wants(reader->context, &run->name)) {
        free_run(TAKE_POINTER(*place));
        return true;
    }
    VEC_PUSH(&reader->runs, run);
    return read_object(reader, "run", (struct wire){name.end, bytes.end}, &run->run, &run->places);
}

static bool take_changes(struct frame_reader *reader, struct wire bytes)
{
    uint64_t slot;
    if (!wire_take_varint(&bytes, &slot) || slot >= reader->slots.count ||
        reader->runs.count >= reader->slots.count)
        return false;
    struct replayed_run *run = reader->slots.items[slot];
    if (run)
        VEC_PUSH(&reader->runs, run);
    return !run || object_apply_changes(&run->places, bytes);
}

static bool take_event(struct frame_reader *reader, struct wire bytes)
{
    if (!reader->wants && !reader->wants_all_events)
        return true;
    struct recorded_event *event = VEC_ADD(&reader->events);
    if (!read_object(reader, "event", bytes, event, &reader->scratch) || !event->kind ||
        !event->summary || event->time_usec.value >= TIME_MAX_USEC)
        return false;
    if (!reader->wants_all_events && event->of.name && !reader->wants(reader->context, &event->of))
        fields_free(recorded_event_fields(), &reader->events.items[--reader->events.count]);
    return true;
}

static bool decode_entries(struct frame_reader *reader, struct wire frame)
{
    struct wire_field entry;
    if (!wire_take_field(&frame, &entry))
        return false;
    bool is_key = entry.number == ENTRY_SCHEMA;
    if (is_key ? !take_schema(reader, entry.bytes) || !wire_take_field(&frame, &entry)
               : !reader->is_in_step)
        return false;
    bool is_whole = entry.number == ENTRY_HEAD && take_head(reader, entry.bytes, is_key);
    while (is_whole && wire_take_field(&frame, &entry)) {
        if (entry.number == ENTRY_WHOLE)
            is_whole = take_whole(reader, entry.bytes);
        else if (entry.number == ENTRY_CHANGES)
            is_whole = take_changes(reader, entry.bytes);
        else if (entry.number == ENTRY_EVENT)
            is_whole = take_event(reader, entry.bytes);
    }
    return is_whole && frame.at == frame.end;
}

bool frame_decode(struct frame_reader *reader, struct wire frame)
{
    reader->runs.count = 0;
    recorded_events_free(&reader->events);
    return reader->is_in_step = decode_entries(reader, frame);
}

/* Returns how many of the bytes it took, or 0. */
static size_t decompress(struct frame_reader *reader, struct wire bytes)
{
    size_t size = ZSTD_findFrameCompressedSize(bytes.at, wire_length(bytes));
    unsigned long long whole = ZSTD_getFrameContentSize(bytes.at, wire_length(bytes));
    reader->decompressor = reader->decompressor ?: ZSTD_createDCtx();
    if (ZSTD_isError(size) || whole > FRAME_MAX_BYTES || !reader->decompressor)
        return 0;
    buffer_set_length(&reader->frame, 0);
    if (ZSTD_decompressDCtx(reader->decompressor, buffer_reserve(&reader->frame, whole), whole,
                            bytes.at, size) != whole)
        return 0;
    buffer_set_length(&reader->frame, whole);
    return size;
}

bool frame_read_next(struct frame_reader *reader, struct wire *bytes)
{
    static const char magic[] = {0x28, (char)0xb5, 0x2f, (char)0xfd};
    while (bytes->at < bytes->end) {
        size_t size = decompress(reader, *bytes);
        if (size == 0) {
            /* The frames' numbers tell whether anything was lost with these bytes. */
            bytes->at = memmem(bytes->at + 1, wire_length(*bytes) - 1, magic, sizeof(magic))
                            ?: (void *)bytes->end;
            continue;
        }
        bytes->at += size;
        const char *frame = buffer_text(&reader->frame);
        if (frame_decode(reader, (struct wire){frame, frame + reader->frame.length}))
            return true;
    }
    return false;
}

void frame_reader_free(struct frame_reader *reader)
{
    free_slots(reader);
    VEC_FREE(&reader->slots);
    VEC_FREE(&reader->runs);
    VEC_FREE(&reader->schema);
    VEC_FREE(&reader->scratch);
    recorded_events_free(&reader->events);
    fields_free(frame_head_fields(), &reader->head);
    buffer_free(&reader->frame);
    buffer_free(&reader->schema_text);
    ZSTD_freeDCtx(reader->decompressor);
    *reader = (struct frame_reader){0};
}
