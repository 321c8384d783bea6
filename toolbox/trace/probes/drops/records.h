/* What the drop probe's maps hold. Both compilers read this file. */
#pragma once

#include "bpf/records.h"

enum {
    /* For one network in one period. Further flows are counted together, by reason. */
    WATCHED_FLOWS_MAX = 256,
    EARLY_FLOWS_MAX = 64,
};

/* A network that is in neither state may be that of a container which is starting. */
enum network_state {
    NETWORK_MUTED,
    NETWORK_WATCHED,
};

enum drop_flags {
    DROP_HAS_PORTS = 1 << 0,
    DROP_IS_MERGED = 1 << 1,
    /* A cause has a mask of these, for the packets that it frees harmlessly. */
    DROP_IS_ANY = 1 << 2,
    DROP_IS_CONTROL = 1 << 3, /* ICMP, or TCP with no SYN and no data */
    DROP_IS_STRAY = 1 << 4,   /* a broadcast, a multicast, or for another host */
    DROP_IS_LOCAL = 1 << 5,   /* a message of a socket that is not IP, or a packet socket's copy */
};

/* A zeroed one is unknown. */
struct drop_flow {
    __u8 source[16], destination[16];
    __u16 source_port, destination_port;
    __u16 ethertype;
    __u8 family, protocol;
};

struct network_period {
    __u32 id;   /* the namespace's inode number, which is reused */
    __u32 salt; /* random for each namespace */
    __u32 period;
};

/* It has no padding. */
struct drop_key {
    __u64 cause; /* the kernel's reason; or else the caller's address, which is above 2^32 */
    struct network_period network;
    __u32 flags;
    struct drop_flow flow;
};

struct drop_count {
    __u64 packets;
    __u64 first_nsec;
};

/* User space writes a descriptor of a network namespace, and an iterator answers. */
struct salt_question {
    __u32 fd;
    __u32 id, salt;
};

struct drop_control {
    __u32 period;
    __u32 keeps_harmless;
};

static inline int drop_is_harmless(__u32 harmless_for, __u32 flags)
{
    return ((harmless_for | DROP_IS_LOCAL) & (flags | DROP_IS_ANY)) != 0;
}
