/*
 * For the benchmark: makes a long recording that ends now, by repeating the whole chunks of a short
 * one with other times. usage: stretch FROM_DIR TO_DIR DAYS
 */
#include <stdio.h>

#include "base/clock.h"
#include "store/archive_files.h"
#include "store/frame_writer.h"
#include "store/replay.h"

struct source_frame {
    struct frame_head head;
    bool is_key;
    struct buffer entries; /* those after the head */
};

struct source {
    VEC_OF(struct source_frame);
};

static void read_source(const struct recording *recording, struct source *source)
{
    AUTO_REPLAY struct replay replay = {0};
    replay_open(&replay, recording, 0, NO_DEADLINE);
    while (replay_next(&replay)) {
        struct source_frame *frame = VEC_ADD(source);
        const struct buffer *whole = &replay.frame.frame;
        struct wire rest = {whole->data, whole->data + whole->length};
        for (struct wire_field entry; wire_take_field(&rest, &entry) && entry.number != ENTRY_HEAD;)
            frame->is_key = true;
        frame->head = replay.frame.head;
        frame->head.boot_id = frame->is_key ? (char *)"stretched" : NULL;
        frame->head.cgroup_layout = NULL;
        buffer_add(&frame->entries, rest.at, wire_length(rest));
    }
}

static int write_frames(const struct source *source, struct archive_files *files,
                        uint64_t since_usec)
{
    AUTO(frame_writer_free) struct frame_writer writer = {0};
    size_t count = source->count - 1;
    while (count > 0 && !source->items[count].is_key)
        count--;
    int result = count > 0 ? 0 : -ENODATA;
    for (uint64_t i = 0, time = since_usec; result == 0 && time < realtime_usec(); i++) {
        const struct source_frame *frame = &source->items[i % count];
        struct frame_head head = frame->head;
        AUTO_BUFFER struct buffer bytes = {0};
        head.time_usec = figure_of(time);
        frame_begin(&writer, head);
        buffer_add(&writer.frame, frame->entries.data, frame->entries.length);
        files->sync_usec = 0;
        result = frame_end(&writer, &bytes)
                     ?: archive_files_add_frame(files, &bytes, time,
                                                frame->is_key ? FRAME_IS_KEY : FRAME_FOLLOWS);
        time += frame[1].head.time_usec.value - frame->head.time_usec.value;
    }
    return result;
}

int main(int argc, char **argv)
{
    AUTO_RECORDING struct recording from = {0};
    struct archive_files to;
    struct error err = {.message = "usage: stretch FROM_DIR TO_DIR DAYS"};
    static struct source source;
    if (argc != 4 || recording_open(NULL, argv[1], &from, &err) < 0 ||
        archive_files_open(&to, NULL, argv[2], 16 * GIB, &err) < 0) {
        (void)fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    read_source(&from, &source);
    uint64_t span_usec = figure_parse(argv[3]).value * 86400 * USEC_PER_SEC;
    int result = source.count ? write_frames(&source, &to, realtime_usec() - span_usec) : -ENODATA;
    archive_files_close(&to);
    if (result < 0)
        (void)fprintf(stderr, "stretch: %s\n", strerror(-result));
    return result < 0;
}
