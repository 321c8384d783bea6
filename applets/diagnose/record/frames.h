/* Puts the recorder's samples and events into frames, and hands those to the archive. */
#pragma once

#include "store/archive.h"
#include "store/frame_writer.h"

struct frames {
    struct archive *archive;
    uint64_t interval_usec;
    char *boot_id;
    const char *cgroup_layout;

    struct frame_writer writer;
    bool is_open;
    enum frame_place place;
    uint64_t time_usec; /* of the open frame, since the epoch */
    uint64_t key_usec;  /* of the last key frame, on the monotonic clock; 0 if one is overdue */
    int64_t boot_time_usec;
};

/* Whether the next round will be a key frame. */
bool frames_key_is_due(const struct frames *frames);
void frames_begin_round(struct frames *frames);

/* Outside a round, these begin a frame. The first round must have been written. */
void frames_add_run(struct frames *frames, struct written_run *written,
                    const struct recorded_name *name, const struct recorded *run);
/* It takes over the summary, and borrows the rest. Without a time, it gets the frame's. */
void frames_add_event(struct frames *frames, struct recorded_event event);

/* Ends the frame, if one is open. */
void frames_flush(struct frames *frames);
void frames_free(struct frames *frames);
