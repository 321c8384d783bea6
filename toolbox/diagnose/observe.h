/* Watching containers over one window. */
#pragma once

#include "base/units.h"
#include "bpf/loader.h"
#include "container/target.h"
#include "diagnose/incident.h"
#include "kernel/capabilities.h"

#define OBSERVED_BY_DEFAULT_USEC (3 * USEC_PER_SEC)
/* It copes without any of them, and says what it could not see. */
#define OBSERVE_CAPABILITIES TRACE_CAPABILITIES

/*
 * Adds an incident for the target or, if that is NULL, for every container that runs or is
 * restarting. Ctrl-C shortens the window. Fails as targets_open_all() does, and then still has
 * those that were found.
 */
int incidents_observe(const struct host *host, const struct target *target, uint64_t window_usec,
                      struct incident_list *incidents, struct error *err);
