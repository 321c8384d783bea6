/* What an applet says on stderr when a network namespace is not just its target's. */
#pragma once

#include "collect/net/sharing.h"

void network_sharing_warn(const struct target *target, const struct network_sharing *sharing);
/* The same for an applet that has no other use for the sharing. A failure to look is silent. */
void network_warn_if_shared(const struct target *target);
