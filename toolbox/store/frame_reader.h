/*
 * Reading the frames of a recording's files, which may be cut or damaged anywhere. After a frame
 * that is lost, it goes on at the next key frame.
 */
#pragma once

#include "store/codec.h"
#include "store/frame.h"

struct replayed_run {
    struct recorded_name name;
    struct recorded run;
    struct figure_places places;
};

/* A zeroed one is ready, and wants nothing but the heads. */
struct frame_reader {
    /* Which runs and events to decode. The clue, if set, is a part of one of their names. */
    bool (*wants)(const void *context, const struct recorded_name *name);
    const void *context;
    const char *clue;
    bool wants_all_events;

    /* These are of the frame that was read last, and last until the next. */
    struct frame_head head; /* with the texts of its key frame */
    bool follows_break;     /* frames are missing before it, or the recorder was started anew */
    struct {
        VEC_OF(const struct replayed_run *);
    } runs;
    struct recorded_events events;

    uint64_t newer_version; /* of a key frame that this release cannot read, or 0 */

    bool is_in_step;
    size_t budget;
    struct buffer frame, schema_text;
    struct schema schema;
    struct figure_places scratch;
    struct {
        VEC_OF(struct replayed_run *); /* NULL for one that is not wanted */
    } slots;
    struct ZSTD_DCtx_s *decompressor;
};

/* Reads the next frame that can be read of these bytes. Returns false at their end. */
bool frame_read_next(struct frame_reader *reader, struct wire *bytes);
/* The same for one frame that has been decompressed. */
bool frame_decode(struct frame_reader *reader, struct wire frame);
void frame_reader_free(struct frame_reader *reader);
