#include "kernel/net/socket_holders.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

int socket_holds_read(int thread_fd, uint32_t process, struct socket_hold_list *holds)
{
    AUTO_CLOSEDIR DIR *directory = NULL;
    int result = directory_open(thread_fd, "fd", &directory);
    if (result < 0)
        return result;
    for (struct dirent *entry; (entry = directory_next(directory));) {
        /* The link, unlike stat(), never asks a filesystem, which might not answer. */
        char link[32] = "";
        if (readlinkat(dirfd(directory), entry->d_name, link, sizeof(link) - 1) < 0) {
            if (errno_is_denied(-errno))
                return negative_errno();
            continue;
        }
        const char *digits = text_after(link, "socket:[");
        uint64_t inode, fd;
        if (digits && scan_u64(&digits, &inode) == 0 && parse_u64(entry->d_name, &fd) == 0)
            VEC_PUSH(holds, {inode, (int)fd, process});
    }
    return -errno;
}
