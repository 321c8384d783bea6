/* What the runtime and the freezer say of a container, at each end of the window. */
#pragma once

#include "container/roster.h"
#include "evidence/incident.h"

void identity_take(const struct target *target, struct identity *identity);
/* For one that is still alive after the window: it may have been paused or resumed. */
void identity_update(const struct target *target, struct identity *identity);
/*
 * For one whose process is gone: how it ended, and whether it restarts. It may wait a little. If it
 * reads a newer record, it opens `recorded` on that.
 */
void identity_take_ending(const struct roster *roster, const struct roster_entry *entry,
                          struct identity *identity, struct target *recorded);
