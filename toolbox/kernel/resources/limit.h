/*
 * Limits along a chain of cgroups. Here a chain is a container's own cgroup followed by every other
 * level whose limits bind it, as collect/resources/levels.h opens it.
 */
#pragma once

#include "kernel/cgroup.h"

/* The strings are borrowed from the chain. */
struct tightest_limit {
    struct figure limit;
    const char *set_by;     /* NULL unless the limit is known; of equal limits, the nearest */
    struct figure used;     /* by that cgroup, which may hold other containers too */
    struct figure headroom; /* the least of limit - usage, each pair from one level */
    const char *headroom_at;
};

#define NO_LIMIT ((struct tightest_limit){.limit = UNLIMITED_FIGURE, .headroom = UNLIMITED_FIGURE})

/* Takes one more level into account. Start from NO_LIMIT. */
void tightest_limit_add(struct tightest_limit *tightest, const char *path, struct figure limit,
                        struct figure used);
struct tightest_limit tightest_limit_read(const struct cgroup_chain *chain, const char *limit_file,
                                          const char *usage_file);

/* Whether a read failed because the cgroup, which is still there, has no such file. */
bool cgroup_lacks_file(const struct cgroup *cgroup, int result);
/* The root, and a cgroup whose controller is off, lack the file and so are unlimited. */
struct figure cgroup_read_limit(const struct cgroup *cgroup, const char *file);
/* As cgroup_read(), for a file whose absence means that the controller is off, and says that. */
int cgroup_read_controller_file(const struct cgroup *cgroup, const char *controller,
                                const char *file, struct buffer *contents, struct error *err);
/* Records the sentence for a controller that is off. Yields -EOPNOTSUPP. */
int cgroup_fail_controller_off(const struct cgroup *cgroup, const char *controller,
                               struct error *err);
/* Records that a file was read and made no sense. Yields -EBADMSG. */
int cgroup_fail_malformed(const struct cgroup *cgroup, const char *file, struct error *err);

static inline bool cgroup_is_v1(const struct cgroup *cgroup)
{
    return cgroup->mount->version == 1;
}
