/* An HTTP server that gives one reply, however broken, to every request. */
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload.h"

struct server {
    int fd;
    const char *reply;
};

/* Closing with the request unread would reset the connection, so it is read to its end. */
static void *answer_clients(void *argument)
{
    const struct server *server = argument;
    char request[4096];
    for (int fd; (fd = accept(server->fd, NULL, NULL)) >= 0; close(fd)) {
        if (read(fd, request, sizeof(request)) > 0)
            send(fd, server->reply, strlen(server->reply), MSG_NOSIGNAL);
        shutdown(fd, SHUT_WR);
        while (read(fd, request, sizeof(request)) > 0)
            continue;
    }
    workload_die("accept: %m");
}

static void run_http(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port =
                                      htons(workload_number(argc, argv, 1, WORKLOAD_REQUIRED))};
    struct server *server = malloc(sizeof(*server));
    if (!server)
        workload_die("malloc: %m");
    server->reply = workload_word(argc, argv, 2);
    server->fd = (int)workload_check(socket(AF_INET, SOCK_STREAM, 0), "socket");
    workload_check(bind(server->fd, (void *)&address, sizeof(address)), "bind");
    workload_check(listen(server->fd, 16), "listen");
    workload_thread(answer_clients, server);
}
WORKLOAD_COMMAND(run_http, "http", "PORT REPLY", "answer each request with exactly this text");
