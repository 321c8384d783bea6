/* Only connect() runs in the socket's owner, so the destination is noted then, for later events. */
#include "trace/probes/tcp/outcomes.h"
#include "bpf/paths.h"
#include "bpf/scope.h"
#include "bpf/syscalls.h"
#include "trace/probes/tcp/sockets.bpf.h"

enum {
    DESTINATIONS_MAX = 4096,
    ATTEMPTS_MAX = 8192,
    NAME_SERVICE = 53,
    /* A program that closes sooner has had an answer from another address, or wanted none. */
    PATIENCE_MIN_NSEC = 90 * 1000 * 1000,
    REQUEST_SEGMENTS_MAX = 3,
};

struct attempt {
    struct destination_key key;
    __u64 since_nsec;
};

DEFINE_MAP(outcomes, BPF_MAP_TYPE_HASH, struct destination_key, struct destination_outcomes,
           DESTINATIONS_MAX);
/* By the socket's address in memory. Connections that last are pushed out by newer ones. */
DEFINE_MAP(attempts, BPF_MAP_TYPE_LRU_HASH, __u64, struct attempt, ATTEMPTS_MAX);

static __noinline struct destination_outcomes *outcomes_of(const struct destination_key *key)
{
    struct destination_outcomes *totals = bpf_map_lookup_elem(&outcomes, key);
    if (totals)
        return totals;
    struct destination_outcomes first = {0};
    describe_task(current_task(), &first.task);
    return find_or_add(&outcomes, key, &first);
}

static __always_inline void begin_attempt(__u64 address)
{
    struct placement owner = place_task(current_task());
    if (!owner.is_wanted)
        return;
    struct sock_common *common = (void *)address;
    struct attempt attempt = {.key = {.cgroup = owner.key,
                                      .family = BPF_CORE_READ(common, skc_family),
                                      .port = bpf_ntohs(BPF_CORE_READ(common, skc_dport))},
                              .since_nsec = bpf_ktime_get_ns()};
    read_peer_address(common, attempt.key.address);
    if (outcomes_of(&attempt.key))
        bpf_map_update_elem(&attempts, &address, &attempt, BPF_ANY);
}

static __always_inline void count_wait(struct destination_outcomes *totals, __u64 *count,
                                       __u64 waited_nsec)
{
    if (waited_nsec < PATIENCE_MIN_NSEC)
        return;
    __sync_fetch_and_add(count, 1);
    if (waited_nsec > totals->longest_wait_nsec)
        totals->longest_wait_nsec = waited_nsec;
}

static __always_inline void count_failure(struct destination_outcomes *totals, struct sock *socket,
                                          __u64 waited_nsec)
{
    int error = BPF_CORE_READ(socket, sk_err) ?: BPF_CORE_READ(socket, sk_err_soft);
    if (error == ECONNREFUSED || error == ECONNRESET) {
        __sync_fetch_and_add(&totals->refused, 1);
    } else if (error == 0 || error == ETIMEDOUT) {
        count_wait(totals, &totals->timed_out, waited_nsec);
    } else {
        __sync_fetch_and_add(&totals->unreachable, 1);
        totals->error = error;
    }
}

static __always_inline void count_ending(struct destination_outcomes *totals, struct sock *socket,
                                         int state, __u64 waited_nsec)
{
    struct tcp_sock *tcp = (void *)socket;
    __u32 sent = BPF_CORE_READ(tcp, data_segs_out);
    /* The kernel counts the peer's FIN as a byte. */
    if (BPF_CORE_READ(tcp, bytes_received) > (state == BPF_TCP_CLOSE_WAIT ? 1 : 0))
        __sync_fetch_and_add(&totals->answered, 1);
    else if (state == BPF_TCP_CLOSE_WAIT)
        __sync_fetch_and_add(&totals->closed, 1);
    else if (BPF_CORE_READ(socket, sk_err) == ECONNRESET)
        __sync_fetch_and_add(&totals->reset, 1);
    else if (sent > 0 && sent <= REQUEST_SEGMENTS_MAX)
        count_wait(totals, &totals->abandoned, waited_nsec);
}

static __always_inline bool is_followed_state(int state)
{
    return state == BPF_TCP_SYN_SENT || state == BPF_TCP_ESTABLISHED || state == BPF_TCP_CLOSE_WAIT;
}

static __always_inline bool has_exchanged_nothing(struct sock *socket)
{
    struct tcp_sock *tcp = (void *)socket;
    return BPF_CORE_READ(tcp, data_segs_out) == 0 && BPF_CORE_READ(tcp, bytes_received) <= 1;
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_state, struct sock *typed, int old, int new)
{
    if (new != BPF_TCP_SYN_SENT && !is_followed_state(old))
        return 0;
    __u64 address = address_of(typed);
    struct sock *socket = (void *)address;
    if (new == BPF_TCP_SYN_SENT) {
        if (has_protocol(socket, IPPROTO_TCP))
            begin_attempt(address);
        return 0;
    }
    struct attempt *attempt = bpf_map_lookup_elem(&attempts, &address);
    if (!attempt)
        return 0;
    struct destination_outcomes *totals = bpf_map_lookup_elem(&outcomes, &attempt->key);
    __u64 now = bpf_ktime_get_ns(), waited_nsec = now - attempt->since_nsec;
    if (totals && new == BPF_TCP_ESTABLISHED) {
        __sync_fetch_and_add(&totals->connected, 1);
        attempt->since_nsec = now;
        return 0;
    }
    if (totals && old == BPF_TCP_ESTABLISHED)
        count_ending(totals, socket, new, waited_nsec);
    else if (totals && old == BPF_TCP_SYN_SENT)
        count_failure(totals, socket, waited_nsec);
    else if (totals && has_exchanged_nothing(socket))
        __sync_fetch_and_add(&totals->probes, 1);
    /* The program may yet send its request to a peer that has closed. */
    if (new != BPF_TCP_CLOSE_WAIT)
        bpf_map_delete_elem(&attempts, &address);
    return 0;
}

__noinline int count_failed_call(int fd, __u64 user_address, int error)
{
    struct task_struct *task = current_task();
    struct placement owner = place_task(task);
    struct sock *socket = owner.is_wanted ? socket_of_file(file_of_descriptor(task, fd)) : NULL;
    struct destination_key key = {.cgroup = owner.key};
    if (!socket || !read_user_address(user_address, &key.family, &key.port, key.address))
        return 0;
    /* getaddrinfo() connects a UDP socket to each address, only to see which has a route. */
    key.is_udp = BPF_CORE_READ(socket, sk_protocol) == IPPROTO_UDP;
    if (key.is_udp && key.port != NAME_SERVICE)
        return 0;
    struct destination_outcomes *totals = outcomes_of(&key);
    if (totals) {
        __sync_fetch_and_add(&totals->failed_calls, 1);
        totals->error = error;
    }
    return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, struct pt_regs *registers, long result)
{
    if (!fails_before_syn(-result) || result == -EINVAL)
        return 0;
    struct syscall call = syscall_of(registers);
    if (call.name == SYSCALL_CONNECT)
        count_failed_call(call.arguments[0], call.arguments[1], -result);
    return 0;
}
