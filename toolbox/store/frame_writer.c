#include "store/frame_writer.h"

#include <errno.h>
#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 5
};

static void put_entry(struct frame_writer *writer, enum frame_entry kind)
{
    wire_put_bytes(&writer->frame, kind, writer->entry.data, writer->entry.length);
    buffer_set_length(&writer->entry, 0);
}

static void put_object(struct frame_writer *writer, enum frame_entry kind,
                       const struct field *fields, const void *object)
{
    flat_take(&writer->figures, fields, object);
    flat_put_whole(&writer->entry, &writer->figures);
    put_entry(writer, kind);
}

void frame_begin(struct frame_writer *writer, struct frame_head head)
{
    buffer_set_length(&writer->frame, 0);
    if (head.boot_id) {
        writer->chunk++;
        writer->chunk_bytes = writer->slot_count = 0;
        buffer_printf(&writer->entry, RECORDING_FORMAT " %d\n", RECORDING_VERSION);
        schema_put(&writer->entry, frame_objects_fields());
        put_entry(writer, ENTRY_SCHEMA);
    }
    head.number = figure_of(writer->number++);
    put_object(writer, ENTRY_HEAD, frame_head_fields(), &head);
}

static void exchange(struct flat_object *a, struct flat_object *b)
{
    struct flat_object first = *a;
    *a = *b;
    *b = first;
}

void frame_add_run(struct frame_writer *writer, struct written_run *written,
                   const struct recorded_name *name, const struct recorded *run)
{
    flat_take(&writer->name, recorded_name_fields(), name);
    flat_take(&writer->figures, recorded_fields(), run);
    bool has_slot = written->chunk == writer->chunk;
    if (!has_slot) {
        written->chunk = writer->chunk;
        written->slot = writer->slot_count++;
    }
    wire_put_varint(&writer->entry, written->slot);
    if (has_slot && flat_has_same_shape(&written->name, &writer->name) &&
        flat_has_same_shape(&written->figures, &writer->figures)) {
        flat_put_changes(&writer->entry, &written->figures, &writer->figures);
        put_entry(writer, ENTRY_CHANGES);
    } else {
        AUTO_BUFFER struct buffer whole_name = {0};
        flat_put_whole(&whole_name, &writer->name);
        wire_put_varint(&writer->entry, whole_name.length);
        buffer_add(&writer->entry, whole_name.data, whole_name.length);
        flat_put_whole(&writer->entry, &writer->figures);
        put_entry(writer, ENTRY_WHOLE);
    }
    exchange(&written->name, &writer->name);
    exchange(&written->figures, &writer->figures);
}

void frame_add_event(struct frame_writer *writer, const struct recorded_event *event)
{
    put_object(writer, ENTRY_EVENT, recorded_event_fields(), event);
}

int frame_end(struct frame_writer *writer, struct buffer *compressed)
{
    if (writer->frame.length > FRAME_MAX_BYTES || writer->slot_count > SLOTS_MAX)
        return -EFBIG;
    writer->compressor = writer->compressor ?: ZSTD_createCCtx();
    if (!writer->compressor)
        return -ENOMEM;
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    size_t room = ZSTD_compressBound(writer->frame.length);
    size_t size = ZSTD_compress2(writer->compressor, buffer_reserve(compressed, room), room,
                                 writer->frame.data, writer->frame.length);
    if (ZSTD_isError(size))
        return -ENOMEM;
    buffer_set_length(compressed, compressed->length + size);
    writer->chunk_bytes += size;
    return 0;
}

void written_run_free(struct written_run *written)
{
    flat_free(&written->name);
    flat_free(&written->figures);
}

void frame_writer_free(struct frame_writer *writer)
{
    buffer_free(&writer->frame);
    buffer_free(&writer->entry);
    flat_free(&writer->name);
    flat_free(&writer->figures);
    ZSTD_freeCCtx(writer->compressor);
}
