/* Which container of this host has an address or a name, and which process holds a socket. */
#pragma once

#include "container/target.h"
#include "kernel/net/interfaces.h"

struct directory_network {
    uint64_t id;
    bool is_hosts;
    /* The first of them is the way into it. That of the host's network is cgdbg itself. */
    struct {
        VEC_OF(const struct target *);
    } tenants;
    bool has_addresses;
    struct interface_addresses addresses;
};

struct directory {
    struct target_list containers; /* stopped ones too */
    struct target self;
    VEC_OF(struct directory_network);
    uint64_t read_at_usec;
};

/* It costs a `list`, so all callers within a second share one. It lasts until the next call. */
struct directory *directory_of_host(const struct host *host);

/* NULL if the target's network cannot be told. */
struct directory_network *directory_network_of(struct directory *directory,
                                               const struct target *target);

struct location {
    struct directory_network *network; /* NULL if none has the address, or several may be meant */
    uint32_t mtu;
    bool is_silent;          /* the asker has no answer to its ARP or neighbour solicitation */
    bool has_other_hardware; /* the asker's neighbour table gives a MAC address that is not its */
};

struct location directory_locate(struct directory *directory, const struct target *asker,
                                 const struct ip_address *address);
/* The container that a host name stands for, if only one can be meant; else NULL. */
const struct target *directory_find_name(const struct directory *directory,
                                         const struct target *asker, const char *name);

struct socket_holder {
    const struct target *container;
    pid_t pid; /* as that container sees it */
    struct proc_stat stat;
};

/* The clock of a search's deadline: our own CPU time, so that a busy host gets the same answer. */
uint64_t search_clock_usec(void);

/* Looks among the container's processes, until the deadline. Prefers one that is not stopped. */
bool socket_holder_find(const struct target *container, uint32_t inode, uint64_t deadline_usec,
                        struct socket_holder *holder);
