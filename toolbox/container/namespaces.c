#include "container/namespaces.h"

#include <assert.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/units.h"
#include "kernel/capabilities.h"

static int allowed_types = CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC;

void namespaces_allow_only(int types)
{
    allowed_types = types;
}

static bool is_same_file(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static const char *type_name(int type)
{
    return type == CLONE_NEWNET ? "net" : type == CLONE_NEWUTS ? "uts" : "ipc";
}

int namespace_enter_fd(const struct host *host, int away_fd, int type, const char *owner,
                       struct namespace_visit *visit, struct error *err)
{
    assert(type & allowed_types);
    const char *name = type_name(type);
    *visit = (struct namespace_visit){0};
    struct short_text home = short_text_of("thread-self/ns/%s", name);
    AUTO_CLOSE int home_fd = file_open(host->proc_fd, home.text, O_RDONLY);
    if (home_fd < 0)
        return error_system(err, home_fd, "cannot open /proc/%s", home.text);
    if (is_same_file(home_fd, away_fd))
        return 0;

    /* Root in a user namespace may join that one's namespaces, but not rejoin the host's. */
    if (setns(home_fd, type) < 0 && errno == EPERM &&
        (capabilities_held() & CAPABILITY(CAP_SYS_ADMIN)))
        return error_set(err, STATUS_CANNOT_MEASURE,
                         "cgdbg could not return from the %s namespace of %s to its own; run it as "
                         "the host's root (sudo)",
                         name, owner);
    if (setns(away_fd, type) < 0)
        return error_system(err, errno, "cannot join the %s namespace of %s", name, owner);
    *visit = (struct namespace_visit){.is_away = true, .home_fd = take_fd(&home_fd)};
    return 0;
}

int namespace_enter(const struct target *target, int type, struct namespace_visit *visit,
                    struct error *err)
{
    *visit = (struct namespace_visit){0};
    AUTO_CLOSE int away_fd =
        target_open_proc_entry(target, short_text_of("ns/%s", type_name(type)).text, O_RDONLY, err);
    return away_fd < 0 ? away_fd
                       : namespace_enter_fd(target->host, away_fd, type, target->container.name,
                                            visit, err);
}

void namespace_leave(struct namespace_visit *visit)
{
    if (!visit->is_away)
        return;
    /* Going on from the wrong namespace would answer for the wrong container. */
    if (setns(visit->home_fd, 0) < 0)
        abort();
    close_fd(&visit->home_fd);
    visit->is_away = false;
}

int target_socket(const struct target *target, int domain, int type, int protocol,
                  struct error *err)
{
    AUTO_LEAVE struct namespace_visit visit = {0};
    int result = namespace_enter(target, CLONE_NEWNET, &visit, err);
    if (result < 0)
        return result;
    int fd = socket(domain, type | SOCK_CLOEXEC, protocol);
    if (fd < 0)
        return error_system(err, errno, "cannot open a socket in %s", target->container.name);
    return fd;
}
