#include "runtime/docker/api.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/http.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "kernel/inroot.h"
#include "runtime/docker/docker.h"

#define REPLY_MAX (16 * MIB)

static const char NAME_CHARACTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";

const char *docker_remote_host(void)
{
    const char *address = secure_getenv("DOCKER_HOST");
    return address && *address && !text_after(address, "unix://") ? address : NULL;
}

struct daemon {
    int path_fd;
    uint64_t deadline_usec;
    uid_t uid;
    bool must_have_uid; /* or else it is whoever listens */
    struct buffer version;
};

static void keep_body(void *body, const char *bytes, size_t length)
{
    buffer_add(body, bytes, length);
}

/* Returns the reply's status. */
static int receive(int fd, struct daemon *daemon, struct buffer *body)
{
    AUTO(http_reply_free) struct http_reply reply = {.on_body = keep_body, .context = body};
    char bytes[16 * KIB];
    for (size_t total = 0; !reply.is_complete;) {
        if (poll_until(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, daemon->deadline_usec) <=
                0 ||
            monotonic_usec() > daemon->deadline_usec)
            return -ETIME;
        ssize_t count = recv(fd, bytes, sizeof(bytes), 0);
        if (count < 0 && total == 0)
            return negative_errno();
        total += MAX(count, 0);
        if (total > REPLY_MAX)
            return -EFBIG;
        int result = count > 0 ? http_reply_add(&reply, bytes, count) : http_reply_end(&reply);
        if (result < 0)
            return result;
    }
    const char *version = http_reply_header(&reply, "Api-Version") ?: "";
    buffer_add(&daemon->version, version, MIN(strspn(version, "0123456789."), 8));
    return reply.status;
}

static int get(struct daemon *daemon, const char *path, struct buffer *body)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", daemon->path_fd);
    struct ucred peer;
    socklen_t size = sizeof(peer);
    AUTO_FREE char *request =
        xasprintf("GET %s HTTP/1.1\r\nHost: docker\r\nConnection: close\r\n\r\n", path);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return errno == EAGAIN ? -ETIME : negative_errno();
    if (daemon->must_have_uid && peer.uid != daemon->uid)
        return -EPERM;
    if (send(fd, request, strlen(request), MSG_NOSIGNAL) < 0)
        return errno == EAGAIN ? -ETIME : negative_errno();
    daemon->uid = peer.uid;
    buffer_set_length(&daemon->version, 0);
    buffer_set_length(body, 0);
    return receive(fd, daemon, body);
}

static int inspect(struct daemon *daemon, const char *name, struct buffer *body)
{
    if (daemon->path_fd < 0 || !*name || *name == '.' || name[strspn(name, NAME_CHARACTERS)])
        return -ENOENT;
    /* Engines refuse versions that are too old as well as too new, so it has to be asked. */
    daemon->deadline_usec = monotonic_usec() + USEC_PER_SEC;
    int status = get(daemon, "/_ping", body);
    AUTO_FREE char *path = xasprintf("%s%s/containers/%s/json", daemon->version.length ? "/v" : "",
                                     buffer_text(&daemon->version), name);
    if (status > 0)
        status = get(daemon, path, body);
    buffer_free(&daemon->version);
    return status == 200 ? 0 : status == -ETIME || status == -EFBIG ? status : -ENOENT;
}

int docker_api_inspect(int root_fd, const char *name, struct container *container)
{
    if (docker_remote_host())
        return -ENOENT;
    const char *socket_path = text_after(secure_getenv("DOCKER_HOST") ?: "", "unix://");
    AUTO_CLOSE int path_fd = inroot_locate(root_fd, socket_path ?: "/var/run/docker.sock", 0);
    struct daemon daemon = {.path_fd = path_fd};
    AUTO_BUFFER struct buffer body = {0};
    int result = inspect(&daemon, name, &body);
    if (result < 0)
        return result;
    json_auto_t *config = state_json_parse(&body);
    if (!docker_parse_container(config, json_text(config, "Id"), container))
        return -ENOENT;
    container->owner_uid = daemon.uid;
    return 0;
}

struct own_request {
    int root_fd;
    const struct container *container;
};

static int inspect_own(void *context, struct buffer *reply)
{
    const struct own_request *request = context;
    const struct container *container = request->container;
    AUTO_CLOSE int path_fd = inroot_locate(request->root_fd, container->paths.socket, 0);
    struct daemon daemon = {.path_fd = path_fd, .uid = container->owner_uid, .must_have_uid = true};
    return inspect(&daemon, container->id, reply);
}

int docker_api_inspect_own(const struct store *store, const struct container *container,
                           json_t **config)
{
    AUTO_BUFFER struct buffer body = {0};
    struct own_request request = {store->root_fd, container};
    if (store->discovery->daemon_hangs)
        return -ETIME;
    /* The way to a user's socket may lead through a mount that never answers. */
    int result = store->owner ? worker_run_one(inspect_own, &request, USEC_PER_SEC, &body)
                              : inspect_own(&request, &body);
    store->discovery->daemon_hangs = result == -ETIME;
    *config = result == 0 ? state_json_parse(&body) : NULL;
    return result ?: *config ? 0 : -EBADMSG;
}
