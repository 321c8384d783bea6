/*
 * For Podman and CRI-O, paths.directory is GRAPH_ROOT/DRIVER-containers/ID/userdata,
 * paths.run_directory is the same beneath the run root, and paths.layer is the top layer's id.
 */
#pragma once

#include "runtime/runtime.h"

/* database.c */
/* NULL if the directory is not laid out in that way. The caller frees both. */
char *podman_graph_root(const struct container *container, char **driver);
/* The reply has three texts for each container, or for one: its id, settings and state. */
bool podman_read_database(const struct store *store, const char *graph_root, const char *only_id,
                          struct buffer *reply);
/* The same from the bytes of a SQLite file. */
int podman_read_sqlite(struct buffer *file, const char *only_id, struct buffer *reply);

/* endings.c */
/* Fills in how the containers that were found have ended, and their restarts. */
void podman_read_endings(struct discovery *discovery);

/* details.c */
bool podman_read_details(const struct store *store, const struct container *container,
                         struct container_details *details);
bool podman_read_layers(const struct store *store, const struct container *container,
                        struct container_details *details);
bool podman_read_health(const struct store *store, const struct container *container,
                        struct health *health);
