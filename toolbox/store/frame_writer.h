/* Making the compressed frames of a recording. It writes to no file. */
#pragma once

#include "store/codec.h"
#include "store/frame.h"

/* What a reader has of one run. A zeroed one has not been written. */
struct written_run {
    struct flat_object name, figures;
    uint64_t chunk;
    size_t slot;
};

/* A zeroed one is ready. A chunk is a key frame and those up to the next. */
struct frame_writer {
    uint64_t number;
    uint64_t chunk;
    size_t chunk_bytes, slot_count;
    struct buffer frame, entry;
    struct flat_object name, figures;
    struct ZSTD_CCtx_s *compressor;
};

/* The first must be a key frame, whose head has a boot id. This sets the head's number. */
void frame_begin(struct frame_writer *writer, struct frame_head head);
void frame_add_run(struct frame_writer *writer, struct written_run *written,
                   const struct recorded_name *name, const struct recorded *run);
void frame_add_event(struct frame_writer *writer, const struct recorded_event *event);
/* Adds the frame to `compressed`. -EFBIG if no reader would take it. */
int frame_end(struct frame_writer *writer, struct buffer *compressed);

void written_run_free(struct written_run *written);
void frame_writer_free(struct frame_writer *writer);
