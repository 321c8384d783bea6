/* /etc/services and /etc/protocols, read as plain data so that no NSS module is loaded. */
#pragma once

#include "base/vec.h"

enum port_space {
    PORTS_TCP,
    PORTS_UDP,
    PORTS_RAW, /* a raw socket's port is its IP protocol */
};

struct port_name {
    enum port_space space;
    unsigned number;
    size_t order; /* in the file; the first name of a number is the one that is shown */
    char name[32];
};

struct port_names {
    VEC_OF(struct port_name);
};

/* Adds the lines of either file, and cuts the text in place. */
void port_names_parse(char *text, struct port_names *names);
/* A file that is missing gives no names. */
void port_names_load(int root_fd, struct port_names *names);
void port_names_free(struct port_names *names);

/* NULL if it has none. */
const char *port_name(const struct port_names *names, enum port_space space, unsigned number);
/* A number up to 65535, or the name of a TCP or UDP service. Returns the port or -EINVAL. */
int port_parse(const struct port_names *names, const char *text);
