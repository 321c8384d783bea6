/* Adding to an incident what the recording knows of the time before it. */
#pragma once

#include "evidence/hindsight.h"
#include "store/recorded.h"
#include "store/recording.h"

/*
 * For incidents that were observed just now. It does nothing if there is no recording, and reads in
 * a worker, since the disk may be what is stuck.
 */
void hindsight_add_live(const struct host *host, const char *given_path, pid_t last_host_pid,
                        struct incident_list *incidents);

/* For each container: how its memory and tasks went, when each trouble began, and what changed. */
void hindsight_add_courses(const struct recording *recording, uint64_t now_usec,
                           struct incident_list *incidents);

/*
 * Takes how the last run ended from the bundle that was saved then, if there is one.
 * `last_host_pid` is that of a stopped container whose runtime does not record when it ended, or 0.
 */
void hindsight_add_death(const struct recording *recording, uint64_t now_usec, pid_t last_host_pid,
                         struct incident *incident);

/*
 * The newest bundle of the container that a name means, as a path that the caller frees. NULL if
 * there is none, or if the name is ambiguous, which is then the error.
 */
char *deaths_find(const struct recording *recording, const char *target_spec,
                  struct incident *incident, struct error *err);

/* Borrows the strings. */
struct recorded_name recorded_name_of_identity(const struct identity *identity);
