/* Makes calls that a seccomp filter should refuse, on a socket and a file of the test's own. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "workload.h"

static void tell(const char *call, int result)
{
    dprintf(STDOUT_FILENO, "%s: %s\n", call, result < 0 ? strerror(errno) : "allowed");
}

static void run_try_calls(int argc, char **argv)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", workload_word(argc, argv, 1));
    int socket_fd = socket(AF_UNIX, SOCK_STREAM, 0);
    tell("connect",
         socket_fd < 0 ? -1 : connect(socket_fd, (struct sockaddr *)&address, sizeof(address)));

    int fd = (int)workload_check(open(workload_word(argc, argv, 2), O_RDONLY), "open");
    tell("flock", flock(fd, LOCK_SH));
    tell("F_SETLK", fcntl(fd, F_SETLK, &(struct flock){.l_type = F_RDLCK}));
    /* An empty handle and a plain file: past the filter, these fail with other errors. */
    tell("open_by_handle_at", open_by_handle_at(fd, &(struct file_handle){0}, O_RDONLY));
    tell("TIOCSTI", ioctl(fd, TIOCSTI, "x"));
}
WORKLOAD_COMMAND(run_try_calls, "try-calls", "SOCKET FILE",
                 "say whether it may connect, lock, open by handle and type");
