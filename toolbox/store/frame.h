/* What the writer and the reader of a recording's frames agree on. See docs/recording-format.md. */
#pragma once

#include "store/recorded.h"

#define RECORDING_FORMAT "cgdbg-recording"
#define FRAME_MAX_BYTES (64 * MIB)

enum {
    RECORDING_VERSION = 1,
    SLOTS_MAX = 65536,
};

/* A frame is a run of these. A reader skips one whose number it does not know. */
enum frame_entry {
    ENTRY_SCHEMA = 1, /* first in a key frame, and in no other */
    ENTRY_HEAD,
    ENTRY_WHOLE,   /* a slot, the length of a name, that name, and a struct recorded */
    ENTRY_CHANGES, /* a slot, and the figures that differ from those that it had */
    ENTRY_EVENT,
};

/* clang-format off */
#define FRAME_HEAD_FIELDS(F) \
    F(GAUGE, number) /* from 0 at each start of the recorder, so that a lost frame shows */ \
    F(GAUGE, time_usec) /* since the epoch */ \
    F(GAUGE, interval_usec) \
    F(FLAG, is_round) /* it has every container, and not only one that came or went */ \
    F(TEXT, boot_id) /* these two are only in a key frame */ \
    F(TEXT, cgroup_layout)
DEFINE_STRUCT(frame_head, FRAME_HEAD_FIELDS)

/* The schema describes this struct, and so each kind of object that a frame can hold. */
#define FRAME_OBJECT_FIELDS(F) \
    F(OBJECT, head, frame_head) \
    F(OBJECT, name, recorded_name) \
    F(OBJECT, run, recorded) \
    F(OBJECT, event, recorded_event)
DEFINE_STRUCT(frame_objects, FRAME_OBJECT_FIELDS)
/* clang-format on */
