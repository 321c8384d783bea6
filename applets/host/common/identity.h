/* The columns that `list` shows, and that `info` starts with. */
#pragma once

#include "container/target.h"
#include "output/table.h"
#include "runtime/details.h"
#include "store/past.h"

enum {
    IDENTITY_COLUMN_COUNT = 14
};

extern const struct column identity_columns[IDENTITY_COLUMN_COUNT + 1];

struct identity_reader {
    struct output *out; /* is told why a value is unknown */
    bool skips_health;  /* which may cost a question to a daemon */
    bool daemon_hangs;
    struct health health;
};

/* The values borrow from the target, and from the reader until its next use. */
void identity_values(const struct target *target, struct identity_reader *reader,
                     struct value values[IDENTITY_COLUMN_COUNT]);
/* They borrow from the run. */
void identity_recorded_values(const struct past_run *run,
                              struct value values[IDENTITY_COLUMN_COUNT]);
void identity_reader_free(struct identity_reader *reader);

/* The path in the column `cgroup`, or NULL. */
const char *identity_cgroup(const struct target *target);
