/*
 * A Docker container's paths.directory is DATA_ROOT/containers/ID, and paths.socket is where its
 * daemon listens.
 */
#pragma once

#include "runtime/runtime.h"

/* From config.v2.json or the answer to an inspect request, which share their keys. */
bool docker_parse_container(const json_t *config, const char *id, struct container *container);

bool docker_read_details(const struct store *store, const struct container *container,
                         struct container_details *details);
bool docker_read_layers(const struct store *store, const struct container *container,
                        struct container_details *details);
bool docker_read_health(const struct store *store, const struct container *container,
                        struct health *health);

/* The answer to an inspect request to the container's own daemon, which gets one second. */
int docker_api_inspect_own(const struct store *store, const struct container *container,
                           json_t **config);
