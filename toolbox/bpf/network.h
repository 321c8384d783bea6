/* The kernel's network structs, declared as in kernel.h. */
#pragma once

#include "bpf/kernel.h"

#include <bpf/bpf_endian.h>

enum {
    AF_INET = 2,
    AF_INET6 = 10,
    AF_PACKET = 17,
    IPPROTO_ICMP = 1,
    IPPROTO_TCP = 6,
    IPPROTO_UDP = 17,
    IPPROTO_ICMPV6 = 58,
    IPPROTO_SCTP = 132,
};

struct net {
    struct ns_common ns;
    __u32 hash_mix;
    struct net_device *loopback_dev;
} RELOCATED;

typedef struct {
    struct net *net;
} RELOCATED possible_net_t;

struct netdev_queue {
    struct net_device *dev;
} RELOCATED;

struct net_device {
    int ifindex;
    possible_net_t nd_net;
    struct netdev_queue *_tx;
} RELOCATED;

struct dst_entry {
    struct net_device *dev;
} RELOCATED;

struct in6_addr {
    __u8 bytes[16];
};

struct sock_common {
    possible_net_t skc_net;
    __u32 skc_daddr, skc_rcv_saddr;
    __u16 skc_dport, skc_family;
    unsigned char skc_state;
    unsigned long skc_flags;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
} RELOCATED;

struct sock {
    struct sock_common __sk_common;
    __u16 sk_type, sk_protocol;
    int sk_err, sk_err_soft;
    struct socket *sk_socket;
} RELOCATED;

struct sk_buff {
    struct net_device *dev;
    struct sock *sk;
    unsigned long _skb_refdst;
    int skb_iif;
    __u8 pkt_type : 3;
    __u16 protocol, network_header;
    unsigned tail; /* an offset from the head, on 64-bit machines */
    unsigned char *head;
} RELOCATED;
