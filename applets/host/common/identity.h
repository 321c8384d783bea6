/* The keys that `list` and `info` share. */
#pragma once

#include "container/target.h"
#include "output/table.h"

enum {
    IDENTITY_COLUMN_COUNT = 11
};

extern const struct column identity_columns[IDENTITY_COLUMN_COUNT + 1];

/* The values borrow from the target. */
void identity_values(const struct target *target, struct value values[IDENTITY_COLUMN_COUNT]);
