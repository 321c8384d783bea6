#include "unwind/process_files.h"

#include <inttypes.h>

#include "base/text.h"
#include "kernel/inroot.h"
#include "kernel/procfs.h"

static int check_image(int thread_fd, const struct image_id *image)
{
    struct proc_stat stat;
    if (proc_stat_read(thread_fd, &stat) < 0)
        return -ESRCH;
    return stat.start_code == image->start_code && stat.start_stack == image->start_stack ? 0
                                                                                          : -ESRCH;
}

static int open_in_root(int thread_fd, const char *path)
{
    AUTO_CLOSE int root_fd = file_open(thread_fd, "root", O_PATH);
    return root_fd < 0 ? root_fd : inroot_open_regular(root_fd, path);
}

/*
 * map_files leads to the very file, even if it is deleted, but takes CAP_SYS_ADMIN and a main
 * thread. `exe` does the same for one file. A replaced file's path ends in " (deleted)".
 */
static int open_mapped(int pid_fd, int thread_fd, const struct file_request *request)
{
    AUTO_BUFFER struct buffer link = {0};
    buffer_printf(&link, "map_files/%" PRIx64 "-%" PRIx64, request->start, request->end);
    AUTO_CLOSE int located = file_open(pid_fd, link.data, O_PATH);
    if (located < 0 && file_read_link(thread_fd, "exe", &link) == 0 &&
        text_equal(link.data, request->path))
        located = file_open(thread_fd, "exe", O_PATH);
    return located >= 0 ? inroot_open_located(located) : open_in_root(thread_fd, request->path);
}

static int open_of_process(int pid_fd, int thread_fd, const struct file_request *request)
{
    switch (request->kind) {
    case FILE_MEMORY:
        return file_open(thread_fd, "mem", O_RDONLY);
    case FILE_MAPS:
        return file_open(thread_fd, "maps", O_RDONLY);
    case FILE_MAPPED:
        return open_mapped(pid_fd, thread_fd, request);
    case FILE_IN_ROOT:
        return open_in_root(thread_fd, request->path);
    default:
        return -EINVAL;
    }
}

static bool has_path(const struct file_request *request)
{
    return memchr(request->path, '\0', sizeof(request->path));
}

static int open_host_debug(const struct host *host, const char *path)
{
    return text_after(path, BUILD_ID_DIRECTORY) && !strstr(path, "..")
               ? inroot_open_regular(host->root_fd, path)
               : -EINVAL;
}

int root_file_open(const struct host *host, int root_fd, const struct file_request *request)
{
    if (!has_path(request))
        return -EINVAL;
    if (request->kind == FILE_HOST_DEBUG)
        return open_host_debug(host, request->path);
    return request->kind == FILE_IN_ROOT ? inroot_open_regular(root_fd, request->path) : -ESRCH;
}

int process_file_open(const struct host *host, const struct image_id *image,
                      const struct file_request *request)
{
    if (!has_path(request))
        return -EINVAL;
    if (request->kind == FILE_HOST_DEBUG)
        return open_host_debug(host, request->path);
    AUTO_CLOSE int pid_fd = proc_open(host->proc_fd, image->host_pid);
    AUTO_CLOSE int thread_fd = pid_fd < 0 ? pid_fd : proc_open_live_thread(pid_fd);
    if (thread_fd < 0)
        return errno_is_gone(thread_fd) ? -ESRCH : thread_fd;
    AUTO_CLOSE int fd = open_of_process(pid_fd, thread_fd, request);
    /* A reader that is refused cannot see which image it runs either. */
    if (errno_is_denied(fd))
        return fd;
    /* Afterwards, since it may have called execve() at any moment before. */
    return check_image(thread_fd, image) ?: take_fd(&fd);
}
