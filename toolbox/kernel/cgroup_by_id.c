#include "kernel/cgroup_by_id.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

enum {
    FILEID_KERNFS = 0xfe
};

static int path_of(int fd, struct buffer *path)
{
    return file_read_link(AT_FDCWD, short_text_of("/proc/self/fd/%d", fd).text, path);
}

int cgroup_path_by_id(const struct cgroup_mount *unified, uint64_t id, struct buffer *path)
{
    AUTO_CLOSE int mount_fd =
        unified->version == 2 ? file_open(unified->fd, ".", O_RDONLY | O_DIRECTORY) : -ENOENT;
    if (mount_fd < 0)
        return mount_fd;
    /* A cgroup's file handle is its id. */
    union {
        struct file_handle handle;
        char bytes[sizeof(struct file_handle) + sizeof(id)];
    } key = {.handle = {.handle_bytes = sizeof(id), .handle_type = FILEID_KERNFS}};
    memcpy(key.bytes + sizeof(key.handle), &id, sizeof(id));
    AUTO_CLOSE int fd = open_by_handle_at(mount_fd, &key.handle, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return negative_errno();

    AUTO_BUFFER struct buffer top = {0};
    AUTO_BUFFER struct buffer whole = {0};
    int result = path_of(mount_fd, &top) ?: path_of(fd, &whole);
    if (result < 0 || !path_is_within(buffer_text(&whole), buffer_text(&top)))
        return result ?: -ENOENT;
    buffer_set_length(path, 0);
    buffer_add_text(path, whole.length > top.length ? whole.data + top.length : "/");
    return 0;
}
