#include "base/passing.h"

#include <string.h>
#include <sys/socket.h>

#include "base/error.h"

union descriptor_message {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

int descriptor_send(int socket_fd, int fd)
{
    union descriptor_message control = {.header = {CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    struct msghdr message = {.msg_iov = &(struct iovec){&fd, sizeof(fd)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = fd < 0 ? 0 : sizeof(control)};
    return sendmsg(socket_fd, &message, MSG_NOSIGNAL) < 0 ? negative_errno() : 0;
}

int descriptor_receive(int socket_fd)
{
    int result = -EPIPE;
    union descriptor_message control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&result, sizeof(result)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    if (recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC) < 0 || result < 0)
        return MIN(result, -1);
    /* The kernel drops a descriptor that the receiver has no room for. */
    if (control.header.cmsg_type != SCM_RIGHTS)
        return -EMFILE;
    memcpy(&result, CMSG_DATA(&control.header), sizeof(result));
    return result;
}
