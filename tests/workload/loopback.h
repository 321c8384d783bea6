#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

typedef union Address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

/* Reads "ADDRESS PORT" from a command's first two arguments. */
Address parse_address(int argc, char **argv);
