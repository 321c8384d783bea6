#include "target/resolve.h"

#include "base/alloc.h"
#include "base/text.h"
#include "target/discover.h"
#include "target/members.h"

enum {
    SUGGESTIONS_MAX = 5
};

/* Docker's order: a better kind of match hides the worse ones. */
enum match {
    MATCH_NONE,
    MATCH_ID_PREFIX,
    MATCH_NAME,
    MATCH_FULL_ID,
};

struct query {
    const char *runtime; /* NULL for any */
    const char *text;
};

static struct query parse_query(const char *spec)
{
    static const char *const runtimes[] = {"docker", "runc"};
    for (size_t i = 0; i < ARRAY_LENGTH(runtimes); i++) {
        const char *text = text_after(text_after(spec, runtimes[i]), ":");
        if (text)
            return (struct query){.runtime = runtimes[i], .text = text};
    }
    return (struct query){.text = spec};
}

static enum match match_of(const struct container *container, const struct query *query)
{
    if (!*query->text || (query->runtime && !text_equal(container->runtime, query->runtime)))
        return MATCH_NONE;
    /* A runc container's id is its name, and must not outrank another runtime's name. */
    if (text_equal(container->name, query->text))
        return MATCH_NAME;
    if (text_equal(container->id, query->text))
        return MATCH_FULL_ID;
    return text_after(container->id, query->text) ? MATCH_ID_PREFIX : MATCH_NONE;
}

static int open_pid(const struct host *host, pid_t pid, struct target *target, struct error *err)
{
    AUTO_CLOSE int pid_fd = proc_open(host->proc_fd, pid);
    struct proc_status status;
    int result = pid_fd < 0 ? pid_fd : proc_status_read(pid_fd, &status);
    if (errno_is_gone(result))
        return error_set(err, STATUS_NO_TARGET, "no process has PID %d on this host", pid);
    if (result < 0)
        return error_system(err, result, "cannot read /proc/%d/status", pid);

    /* A user who may not read the runtimes' files can still look at their own processes. */
    AUTO(target_list_close) struct target_list all = {0};
    targets_open_all(host, false, &all, NULL);
    VEC_FOREACH (candidate, &all) {
        if (members_include(candidate, pid_fd) > 0) {
            *target = *candidate;
            *candidate = (struct target){0};
            return 0;
        }
    }
    struct container process = {
        .name = xasprintf("pid:%d", status.tgid),
        .runtime = "process",
        .state = CONTAINER_RUNNING,
        .host_pid = status.tgid,
    };
    return target_open(host, TARGET_PROCESS, &process, target, err);
}

static int fail_unknown(const struct container_list *list, const struct query *query,
                        const char *spec, struct error *err)
{
    /* It may well be in the files that could not be read. */
    if (list->problem.status) {
        if (err)
            *err = list->problem;
        return error_context(err, -EIO, "cannot look for '%s'", spec);
    }
    AUTO_BUFFER struct buffer near = {0};
    size_t count = 0;
    VEC_FOREACH (container, list)
        if (text_is_near(query->text, container->name) && count++ < SUGGESTIONS_MAX)
            buffer_join(&near, ", ", container->name);
    if (count > 0)
        return error_set(err, STATUS_NO_TARGET, "no container is named '%s'; did you mean %s?",
                         spec, near.data);
    return error_set(err, STATUS_NO_TARGET,
                     "no container is named '%s'; `cgdbg list` shows those on this host", spec);
}

static int fail_ambiguous(const struct target_list *matches, const char *spec, struct error *err)
{
    AUTO_BUFFER struct buffer names = {0};
    VEC_FOREACH (match, matches)
        buffer_printf(&names, "%s%s:%s (%.12s)", names.length ? ", " : "", match->container.runtime,
                      match->container.name, match->container.id ?: "no id");
    return error_set(err, STATUS_NO_TARGET, "'%s' is ambiguous; name one of %s", spec, names.data);
}

static int open_matches(const struct host *host, struct container_list *list,
                        const struct query *query, struct target_list *matches, struct error *err)
{
    enum match best = MATCH_ID_PREFIX;
    VEC_FOREACH (container, list)
        best = MAX(best, match_of(container, query));
    VEC_FOREACH (container, list) {
        if (match_of(container, query) != best)
            continue;
        int result = target_open(host, TARGET_CONTAINER, container, VEC_ADD(matches), err);
        if (result < 0)
            return result;
    }
    return 0;
}

int target_resolve(const struct host *host, const char *spec, struct target *target,
                   struct error *err)
{
    pid_t pid;
    const char *number = text_after(spec, "pid:");
    if (number && parse_pid(number, &pid) < 0)
        return error_set(err, STATUS_USAGE, "'%s' needs a host PID, as in pid:1234", spec);
    if (number)
        return open_pid(host, pid, target, err);

    struct query query = parse_query(spec);
    AUTO(container_list_free) struct container_list list = {0};
    AUTO(target_list_close) struct target_list matches = {0};
    containers_discover(host, &list);
    int result = open_matches(host, &list, &query, &matches, err);
    if (result < 0)
        return result;
    if (parse_pid(spec, &pid) == 0) {
        struct target process;
        result = open_pid(host, pid, &process, err);
        if (result == 0)
            VEC_PUSH(&matches, process);
        else if (matches.count == 0)
            return result;
    }
    if (matches.count != 1)
        return matches.count ? fail_ambiguous(&matches, spec, err)
                             : fail_unknown(&list, &query, spec, err);
    *target = matches.items[--matches.count];
    return 0;
}

bool container_name_exists(const struct host *host, const char *name)
{
    AUTO(container_list_free) struct container_list list = {0};
    containers_discover(host, &list);
    VEC_FOREACH (container, &list)
        if (text_equal(container->name, name))
            return true;
    return false;
}
