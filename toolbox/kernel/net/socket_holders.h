/* Which descriptors of which processes are sockets. */
#pragma once

#include "base/vec.h"

struct socket_hold {
    uint32_t inode;
    int fd;
    uint32_t process; /* the caller's own number for it */
};

struct socket_hold_list {
    VEC_OF(struct socket_hold);
};

/* Adds the sockets that a process has open, through the /proc folder of a live thread. */
int socket_holds_read(int thread_fd, uint32_t process, struct socket_hold_list *holds);
