/* Handing an open descriptor, or the failure to open one, to another process on a Unix socket. */
#pragma once

/* `fd` may be a negative errno. */
int descriptor_send(int socket_fd, int fd);
/* Returns the descriptor, or a negative errno: the sender's, or -EPIPE if the sender has gone. */
int descriptor_receive(int socket_fd);
