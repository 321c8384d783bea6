/*
 * TCP events mostly happen in interrupts, on top of some unrelated task, and on v1 a socket does
 * not know its cgroup. So each socket is labelled with its owner while that is the running task,
 * and an incoming connection starts with its listener's label.
 */
#include "bpf/paths.h"
#include "bpf/scope.h"
#include "bpf/syscalls.h"
#include "trace/probes/tcp/sockets.bpf.h"

const volatile struct tcp_settings settings SEC(".rodata.settings");

enum {
    CONNECTIONS_MAX = 524288,
    LISTENERS_MAX = 16384,
};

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

/* By inode: sockets whose failure has been reported, and which connect() may yet return. */
DEFINE_MAP(failed, BPF_MAP_TYPE_LRU_HASH, __u64, __u32, 4096);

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

/* Who listens at the other end of a connection that stays within its network; or KEY_NONE. */
static __noinline __u64 local_listener(struct sock *socket, const struct tcp_record *event)
{
    const __u32 *peer = (const void *)event->peer_address,
                *local = (const void *)event->local_address;
    bool is_mapped =
        event->family == AF_INET6 && !peer[0] && !peer[1] && peer[2] == bpf_htonl(0xffff);
    bool is_v4 = event->family == AF_INET || is_mapped;
    __u32 v4 = is_mapped ? peer[3] : peer[0];
    bool is_own =
        peer[0] == local[0] && peer[1] == local[1] && peer[2] == local[2] && peer[3] == local[3];
    if (!is_own && !(is_v4 && bpf_ntohl(v4) >> 24 == 127))
        return KEY_NONE;
    struct listener_key key = {.network = (__u64)BPF_CORE_READ(socket, __sk_common.skc_net.net),
                               .family = is_v4 ? AF_INET : AF_INET6,
                               .port = event->peer_port};
    if (is_v4)
        __builtin_memcpy(key.address, &v4, sizeof(v4));
    else
        __builtin_memcpy(key.address, peer, sizeof(key.address));
    struct label *listener = bpf_map_lookup_elem(&listeners, &key);
    __builtin_memset(key.address, 0, sizeof(key.address));
    listener = listener ?: bpf_map_lookup_elem(&listeners, &key);
    key.family = AF_INET6;
    listener = listener ?: bpf_map_lookup_elem(&listeners, &key);
    return listener ? listener->cgroup : KEY_NONE;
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
    if (settings.reports == TCP_CONNECTS) {
        event.network = BPF_CORE_READ(socket, __sk_common.skc_net.net, ns.inum);
        event.error = BPF_CORE_READ(socket, sk_err) ?: BPF_CORE_READ(socket, sk_err_soft);
        event.listener_cgroup = local_listener(socket, &event);
    }
    /* The kernel counts the peer's FIN as a byte, and marks the socket as done when it comes. */
    __u64 done = 1ULL << bpf_core_enum_value(enum sock_flags, SOCK_DONE);
    if (event.received_bytes && BPF_CORE_READ(ends, skc_flags) & done)
        event.received_bytes--;
    send_event(&event.base.head, label->cgroup, sizeof(event));
}

static __always_inline void end_attempt(__u64 address, int state)
{
    struct sock *socket = (void *)address;
    struct tcp_sock *tcp = (void *)address;
    /* With no SYN, it failed within the call, and only the call's result says why. */
    bool has_sent = BPF_CORE_READ(tcp, segs_out) > 0;
    if (has_sent)
        report(bpf_map_lookup_elem(&labels, &address), socket, (void *)socket, state);
    __u64 inode = BPF_CORE_READ(socket, sk_socket, file, f_inode, i_ino);
    if (state == BPF_TCP_CLOSE && has_sent && bpf_map_lookup_elem(&labels, &address))
        bpf_map_update_elem(&failed, &inode, &state, BPF_ANY);
    bpf_map_delete_elem(&labels, &address);
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_state, struct sock *typed, int old, int new)
{
    __u64 address = address_of(typed);
    struct sock *socket = (void *)address;
    if (!has_protocol(socket, IPPROTO_TCP))
        return 0;
    struct task_struct *task = current_task();
    if (settings.reports == TCP_CONNECTS && new != BPF_TCP_SYN_SENT &&new != BPF_TCP_LISTEN) {
        if (old == BPF_TCP_SYN_SENT)
            end_attempt(address, new);
        return 0;
    }
    /* Only close() and shutdown() lead to these, but the kernel's own threads call them too. */
    bool is_closed_by_owner = (new == BPF_TCP_FIN_WAIT1 || new == BPF_TCP_LAST_ACK) &&
                              !(BPF_CORE_READ(task, flags) & PF_KTHREAD);
    if (new == BPF_TCP_SYN_SENT || new == BPF_TCP_LISTEN || is_closed_by_owner) {
        label_socket(address, (__u64)task, new);
    } else if (new == BPF_TCP_SYN_RECV && old == BPF_TCP_LISTEN) {
        label_incoming(socket);
    } else if (new == BPF_TCP_CLOSE) {
        /* Two CPUs can each make a socket for one connection, and the loser ends in SYN_RECV. */
        if (settings.reports == TCP_CLOSES && old != BPF_TCP_CLOSE && old != BPF_TCP_LISTEN &&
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
    /* From Linux 6.17 the tracepoint also has the tries that failed, which sent nothing. */
    if (!settings.retransmit_has_error || (int)ctx[2] == 0)
        report(bpf_map_lookup_elem(&labels, &address), (void *)address, (void *)address,
               socket->__sk_common.skc_state);
    return 0;
}

SEC("raw_tp/tcp_retransmit_synack")
int BPF_PROG(on_retransmit_synack, struct sock *listener, void *request)
{
    report(listener_of(listener), listener, request, BPF_TCP_SYN_RECV);
    return 0;
}

__noinline int report_refused_call(int fd, __u64 user_address, int error)
{
    struct task_struct *task = current_task();
    struct placement owner = place_task(task);
    struct file *file = owner.is_wanted ? file_of_descriptor(task, fd) : NULL;
    struct sock *socket = socket_of_file(file);
    __u64 inode = BPF_CORE_READ(file, f_inode, i_ino);
    if ((!has_protocol(socket, IPPROTO_TCP) && !has_protocol(socket, IPPROTO_MPTCP)) ||
        bpf_map_delete_elem(&failed, &inode) == 0)
        return 0;
    struct tcp_record event = {.state = BPF_TCP_CLOSE,
                               .error = error,
                               .network = BPF_CORE_READ(socket, __sk_common.skc_net.net, ns.inum)};
    if (!read_user_address(user_address, &event.family, &event.peer_port, event.peer_address))
        return 0;
    describe_task(task, &event.base.task);
    send_event(&event.base.head, owner.key, sizeof(event));
    return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, struct pt_regs *registers, long result)
{
    int error = -result;
    if (!fails_before_syn(error))
        return 0;
    struct syscall call = syscall_of(registers);
    if (call.name == SYSCALL_CONNECT)
        report_refused_call(call.arguments[0], call.arguments[1], error);
    return 0;
}

/* Runs once, for the sockets that are older than the trace. */
SEC("iter/task_file")
int label_open_sockets(struct bpf_iter__task_file *context)
{
    struct task_struct *task = context->task;
    struct sock *socket = task ? tcp_socket_of_file((void *)address_of(context->file)) : NULL;
    int state = BPF_CORE_READ(socket, __sk_common.skc_state);
    if (!socket || state == BPF_TCP_CLOSE ||
        (settings.reports == TCP_CONNECTS && state != BPF_TCP_LISTEN && state != BPF_TCP_SYN_SENT))
        return 0;
    /* SYN_SENT would make this moment its birth. */
    label_socket((__u64)socket, address_of(task),
                 state == BPF_TCP_LISTEN ? state : BPF_TCP_ESTABLISHED);
    return 0;
}

SEC("iter/task_file")
int report_pending(struct bpf_iter__task_file *context)
{
    struct sock *socket = tcp_socket_of_file((void *)address_of(context->file));
    __u64 address = (__u64)socket;
    if (!socket || BPF_CORE_READ(socket, __sk_common.skc_state) != BPF_TCP_SYN_SENT)
        return 0;
    report(bpf_map_lookup_elem(&labels, &address), socket, (void *)socket, BPF_TCP_SYN_SENT);
    /* Several processes can hold it. */
    bpf_map_delete_elem(&labels, &address);
    return 0;
}
