/* The last resort: asking a Docker-compatible daemon on this host for one container. */
#pragma once

#include "base/buffer.h"
#include "runtime/container.h"

/* DOCKER_HOST if it names another machine, which is never contacted; else NULL. */
const char *docker_remote_host(void);

/* -ENOENT if there is no such socket or container, -ETIME after a second in all, and -EFBIG. */
int docker_api_inspect(int root_fd, const char *name, struct container *container);

/* Returns a whole HTTP reply's status, or -EBADMSG. `version` gets its Api-Version, if any. */
int http_reply_parse(const struct buffer *reply, struct buffer *version, struct buffer *body);
