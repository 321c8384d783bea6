/*
 * TCP events mostly happen in interrupts, on top of some unrelated task, and on v1 a socket does
 * not know its cgroup. So each socket is labelled with its owner while that is the running task,
 * and an incoming connection starts with its listener's label.
 */
#include "trace/probes/tcp/tcp.h"
#include "bpf/scope.h"

#include <bpf/bpf_endian.h>

const volatile struct tcp_settings settings SEC(".rodata.settings");

enum {
    AF_INET = 2,
    AF_INET6 = 10,
    IPPROTO_TCP = 6,
    SOCK_STREAM = 1,
    S_IFMT = 0170000,
    S_IFSOCK = 0140000,
    CONNECTIONS_MAX = 524288,
    LISTENERS_MAX = 16384,
};

enum sock_flags {
    SOCK_DONE,
};

struct in6_addr {
    __u8 bytes[16];
};

typedef struct {
    struct net *net;
} RELOCATED possible_net_t;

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
} RELOCATED;

struct inet_sock {
    __u16 inet_sport;
} RELOCATED;

struct tcp_sock {
    __u64 bytes_received, bytes_sent, bytes_retrans;
} RELOCATED;

struct socket {
    struct sock *sk;
} RELOCATED;

struct bpf_iter__task_file {
    struct task_struct *task;
    struct file *file;
} RELOCATED;

struct label {
    struct traced_task task;
    __u64 cgroup;
    __u64 birth_nsec;
};

struct listener_key {
    __u64 network;
    __u8 address[16];
    __u32 family, port;
};

/* By the socket's address in memory, until it closes. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, CONNECTIONS_MAX);
    __type(key, __u64);
    __type(value, struct label);
} labels SEC(".maps");

/* Kept after a listener closes, since with SO_REUSEPORT others go on. */
DEFINE_MAP(listeners, BPF_MAP_TYPE_LRU_HASH, struct listener_key, struct label, LISTENERS_MAX);

static __always_inline __u16 local_port(struct sock *socket)
{
    struct inet_sock *inet = (void *)socket;
    return bpf_ntohs(BPF_CORE_READ(inet, inet_sport));
}

static __always_inline void read_local_address(struct sock_common *common, __u8 *address)
{
    if (BPF_CORE_READ(common, skc_family) == AF_INET)
        bpf_core_read(address, 4, &common->skc_rcv_saddr);
    else if (bpf_core_field_exists(common->skc_v6_rcv_saddr))
        bpf_core_read(address, 16, &common->skc_v6_rcv_saddr);
}

static __always_inline void read_addresses(struct sock_common *common, struct tcp_record *event)
{
    event->family = BPF_CORE_READ(common, skc_family);
    event->peer_port = bpf_ntohs(BPF_CORE_READ(common, skc_dport));
    read_local_address(common, event->local_address);
    if (event->family == AF_INET)
        bpf_core_read(event->peer_address, 4, &common->skc_daddr);
    else if (bpf_core_field_exists(common->skc_v6_daddr))
        bpf_core_read(event->peer_address, 16, &common->skc_v6_daddr);
}

static __always_inline void read_listener_key(struct sock *socket, struct listener_key *key)
{
    *key = (struct listener_key){.network = (__u64)BPF_CORE_READ(socket, __sk_common.skc_net.net),
                                 .family = BPF_CORE_READ(socket, __sk_common.skc_family),
                                 .port = local_port(socket)};
    read_local_address((void *)socket, key->address);
}

static __always_inline struct label *listener_of(struct sock *socket)
{
    struct listener_key key;
    read_listener_key(socket, &key);
    struct label *label = bpf_map_lookup_elem(&listeners, &key);
    __builtin_memset(key.address, 0, sizeof(key.address));
    return label ?: bpf_map_lookup_elem(&listeners, &key);
}

static __always_inline void store_label(__u64 socket, const struct label *label)
{
    if (!key_is_wanted(label->cgroup))
        bpf_map_delete_elem(&labels, &socket);
    else if (bpf_map_update_elem(&labels, &socket, label, BPF_ANY))
        count_lost();
}

__noinline int label_socket(__u64 socket, __u64 task, int state)
{
    struct label label = {.cgroup = place_task((void *)task).key};
    describe_task((void *)task, &label.task);
    if (state == BPF_TCP_LISTEN) {
        struct listener_key key;
        read_listener_key((void *)socket, &key);
        return bpf_map_update_elem(&listeners, &key, &label, BPF_ANY);
    }
    struct label *old = bpf_map_lookup_elem(&labels, &socket);
    label.birth_nsec = state == BPF_TCP_SYN_SENT ? bpf_ktime_get_ns() : old ? old->birth_nsec : 0;
    store_label(socket, &label);
    return 0;
}

/* Not inlined, nor is report(): a chain of calls has only 512 bytes of stack. */
static __noinline void label_incoming(struct sock *socket)
{
    struct label *listener = listener_of(socket);
    struct label label = {0};
    if (listener)
        label = *listener;
    label.birth_nsec = bpf_ktime_get_ns();
    store_label((__u64)socket, &label);
}

/* The addresses are those of `ends`, which differs for a connection that is not yet accepted. */
static __noinline void report(const struct label *label, struct sock *socket,
                              struct sock_common *ends, __u16 state)
{
    if (!label || label->cgroup == KEY_NONE || !key_is_wanted(label->cgroup))
        return;
    struct tcp_sock *tcp = (void *)socket;
    struct tcp_record event = {
        .base.task = label->task,
        .local_port = local_port(socket),
        .state = state,
        .sent_bytes = BPF_CORE_READ(tcp, bytes_sent) - BPF_CORE_READ(tcp, bytes_retrans),
        .received_bytes = BPF_CORE_READ(tcp, bytes_received),
        .birth_nsec = label->birth_nsec,
    };
    read_addresses(ends, &event);
    /* The kernel counts the peer's FIN as a byte, and marks the socket as done when it comes. */
    __u64 done = 1ULL << bpf_core_enum_value(enum sock_flags, SOCK_DONE);
    if (event.received_bytes && BPF_CORE_READ(ends, skc_flags) & done)
        event.received_bytes--;
    send_event(&event.base.head, label->cgroup, sizeof(event));
}

static __always_inline bool is_tcp(struct sock *socket)
{
    __u16 family = BPF_CORE_READ(socket, __sk_common.skc_family);
    return (family == AF_INET || family == AF_INET6) &&
           BPF_CORE_READ(socket, sk_type) == SOCK_STREAM &&
           BPF_CORE_READ(socket, sk_protocol) == IPPROTO_TCP;
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_state, struct sock *typed, int old, int new)
{
    __u64 address = address_of(typed);
    struct sock *socket = (void *)address;
    if (!is_tcp(socket))
        return 0;
    struct task_struct *task = current_task();
    /* Only close() and shutdown() lead to these, but the kernel's own threads call them too. */
    bool is_closed_by_owner = (new == BPF_TCP_FIN_WAIT1 || new == BPF_TCP_LAST_ACK) &&
                              !(BPF_CORE_READ(task, flags) & PF_KTHREAD);
    if (new == BPF_TCP_SYN_SENT || new == BPF_TCP_LISTEN || is_closed_by_owner) {
        label_socket(address, (__u64)task, new);
    } else if (new == BPF_TCP_SYN_RECV && old == BPF_TCP_LISTEN) {
        label_incoming(socket);
    } else if (new == BPF_TCP_CLOSE) {
        /* Two CPUs can each make a socket for one connection, and the loser ends in SYN_RECV. */
        if (settings.reports_closes && old != BPF_TCP_CLOSE && old != BPF_TCP_LISTEN &&
            old != BPF_TCP_SYN_RECV)
            report(bpf_map_lookup_elem(&labels, &address), socket, (void *)socket, old);
        bpf_map_delete_elem(&labels, &address);
    }
    return 0;
}

SEC("tp_btf/tcp_retransmit_skb")
int BPF_PROG(on_retransmit, struct sock *socket)
{
    __u64 address = address_of(socket);
    if (!settings.reports_closes)
        report(bpf_map_lookup_elem(&labels, &address), (void *)address, (void *)address,
               socket->__sk_common.skc_state);
    return 0;
}

SEC("raw_tp/tcp_retransmit_synack")
int BPF_PROG(on_retransmit_synack, struct sock *listener, void *request)
{
    if (!settings.reports_closes)
        report(listener_of(listener), listener, request, BPF_TCP_SYN_RECV);
    return 0;
}

/* Runs once, for the sockets that are older than the trace. */
SEC("iter/task_file")
int label_open_sockets(struct bpf_iter__task_file *context)
{
    struct task_struct *task = context->task;
    struct file *file = context->file;
    if (!task || !file || (file->f_inode->i_mode & S_IFMT) != S_IFSOCK)
        return 0;
    struct socket *handle = BPF_CORE_READ(file, private_data);
    struct sock *socket = BPF_CORE_READ(handle, sk);
    int state = BPF_CORE_READ(socket, __sk_common.skc_state);
    /* SYN_SENT would make this moment its birth. */
    if (is_tcp(socket) && state != BPF_TCP_CLOSE)
        label_socket((__u64)socket, address_of(task),
                     state == BPF_TCP_LISTEN ? state : BPF_TCP_ESTABLISHED);
    return 0;
}
