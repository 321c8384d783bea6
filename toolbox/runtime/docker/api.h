/* The last resort: asking a Docker-compatible daemon on this host for one container. */
#pragma once

#include "runtime/container.h"

/* DOCKER_HOST if it names another machine, which is never contacted; else NULL. */
const char *docker_remote_host(void);

/* -ENOENT if there is no such socket or container, -ETIME after a second in all, and -EFBIG. */
int docker_api_inspect(int root_fd, const char *name, struct container *container);
