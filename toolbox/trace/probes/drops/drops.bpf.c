/*
 * Counts dropped packets by network, cause and flow. Drops happen in interrupts, so the running
 * task says nothing about whose they are. The key has a period, which user space advances before
 * it takes the counts of the last one, so that it never deletes an entry that is still growing.
 */
#include "bpf/scope.h"
#include "trace/probes/drops/flow.bpf.h"

enum {
    NETWORKS_MAX = 8192,
    CAUSES_MAX = 1024,
    WATCHED_COUNTS_MAX = 32768,
    EARLY_COUNTS_MAX = 8192,
    PACKET_BROADCAST = 1,
    PACKET_OTHERHOST = 3,
    DST_IS_BORROWED = 1,
};

enum skb_drop_reason {
    SKB_DROP_REASON_NOT_SPECIFIED,
};

/* It has a member for each argument of the tracepoint. */
struct trace_event_raw_kfree_skb {
    enum skb_drop_reason reason; /* Linux 5.17 */
    void *rx_sk;                 /* Linux 6.11 */
} RELOCATED;

struct inode___namespace {
    void *i_private;
} RELOCATED;

DEFINE_MAP(control, BPF_MAP_TYPE_ARRAY, __u32, struct drop_control, 1);
DEFINE_MAP(question, BPF_MAP_TYPE_ARRAY, __u32, struct salt_question, 1);
DEFINE_MAP(networks, BPF_MAP_TYPE_HASH, __u32, __u32, NETWORKS_MAX);
DEFINE_MAP(harmless, BPF_MAP_TYPE_HASH, __u64, __u32, CAUSES_MAX);
DEFINE_MAP(flows_used, BPF_MAP_TYPE_LRU_HASH, struct network_period, __u32, NETWORKS_MAX);
/* Two maps, so that networks which are no container's cannot fill the one that matters. */
DEFINE_MAP(watched, BPF_MAP_TYPE_HASH, struct drop_key, struct drop_count, WATCHED_COUNTS_MAX);
DEFINE_MAP(early, BPF_MAP_TYPE_HASH, struct drop_key, struct drop_count, EARLY_COUNTS_MAX);
/* By network. They count as lost only if it turns out to be wanted. */
DEFINE_MAP(early_lost, BPF_MAP_TYPE_LRU_HASH, __u32, __u64, NETWORKS_MAX);

/* In a queue, the place of skb->dev holds a tree node or UDP's scratch value. */
static __always_inline struct net *network_of_device(struct net_device *device)
{
    /* The device that dead routes point to has no index, and stands for every network. */
    if (!device || BPF_CORE_READ(device, _tx, dev) != device || !BPF_CORE_READ(device, ifindex))
        return NULL;
    return BPF_CORE_READ(device, nd_net.net);
}

/* On older kernels, the place of skb->sk holds a fragment's offset. */
static __always_inline struct net *network_of_socket(struct sock *socket)
{
    if (!socket)
        return NULL;
    struct net *net = BPF_CORE_READ(socket, __sk_common.skc_net.net);
    return BPF_CORE_READ(net, loopback_dev, nd_net.net) == net ? net : NULL;
}

static __always_inline struct net *network_of_route(struct sk_buff *packet)
{
    struct dst_entry *route = (void *)(BPF_CORE_READ(packet, _skb_refdst) & ~(long)DST_IS_BORROWED);
    return route ? network_of_device(BPF_CORE_READ(route, dev)) : NULL;
}

static __always_inline bool add_to(void *counts, const struct drop_key *key)
{
    struct drop_count *count = bpf_map_lookup_elem(counts, key);
    if (count)
        __sync_fetch_and_add(&count->packets, 1);
    return count;
}

static __always_inline bool count_drop(void *counts, struct drop_key *key, __u32 flows_max)
{
    if (add_to(counts, key))
        return true;
    __u32 none = 0;
    bpf_map_update_elem(&flows_used, &key->network, &none, BPF_NOEXIST);
    __u32 *used = bpf_map_lookup_elem(&flows_used, &key->network);
    if (used && *used < flows_max) {
        __sync_fetch_and_add(used, 1);
    } else {
        __builtin_memset(&key->flow, 0, sizeof(key->flow));
        key->flags = (key->flags & ~DROP_HAS_PORTS) | DROP_IS_MERGED;
        if (add_to(counts, key))
            return true;
    }
    struct drop_count first = {1, bpf_ktime_get_ns()};
    return bpf_map_update_elem(counts, key, &first, BPF_NOEXIST) == 0 || add_to(counts, key);
}

static __always_inline void count_early_loss(__u32 id)
{
    __u64 none = 0;
    bpf_map_update_elem(&early_lost, &id, &none, BPF_NOEXIST);
    __u64 *count = bpf_map_lookup_elem(&early_lost, &id);
    if (count)
        __sync_fetch_and_add(count, 1);
}

static __always_inline bool is_known_harmless(const struct drop_key *key)
{
    __u32 *when = bpf_map_lookup_elem(&harmless, &key->cause);
    return drop_is_harmless(when ? *when : 0, key->flags);
}

SEC("raw_tp/kfree_skb")
int on_drop(volatile __u64 *arguments)
{
    struct trace_event_raw_kfree_skb *traced = NULL;
    struct sk_buff *packet = (void *)arguments[0];
    struct drop_key key = {.cause = arguments[1]};
    if (bpf_core_field_exists(traced->reason)) {
        __u32 reason = arguments[2];
        if (reason > bpf_core_enum_value(enum skb_drop_reason, SKB_DROP_REASON_NOT_SPECIFIED))
            key.cause = reason;
    }
    struct sock *receiver = NULL;
    if (bpf_core_field_exists(traced->rx_sk))
        receiver = (void *)arguments[3];
    struct sock *socket = receiver ?: BPF_CORE_READ(packet, sk);

    struct net *by_device = network_of_device(BPF_CORE_READ(packet, dev));
    struct net *net = by_device ?: network_of_socket(socket) ?: network_of_route(packet);
    struct drop_control *now = scratch_of(&control);
    if (!net || !now)
        return 0;
    key.network.id = BPF_CORE_READ(net, ns.inum);
    __u32 *state = bpf_map_lookup_elem(&networks, &key.network.id);
    if (state && *state == NETWORK_MUTED)
        return 0;
    key.network.salt = BPF_CORE_READ(net, hash_mix);
    key.network.period = now->period;

    __u16 family = socket ? BPF_CORE_READ(socket, __sk_common.skc_family) : 0;
    if (family && family != AF_INET && family != AF_INET6 &&
        (!by_device || (receiver && family == AF_PACKET)))
        key.flags |= DROP_IS_LOCAL;
    /* IPv6 sets the protocol and the offset of a packet that it is building before the header. */
    else if (by_device || BPF_CORE_READ(packet, skb_iif) || network_of_route(packet))
        read_flow(packet, &key);
    __u32 addressee = BPF_CORE_READ_BITFIELD_PROBED(packet, pkt_type);
    if (addressee >= PACKET_BROADCAST && addressee <= PACKET_OTHERHOST)
        key.flags |= DROP_IS_STRAY;
    if (!now->keeps_harmless && is_known_harmless(&key))
        return 0;

    if (!state) {
        if (!count_drop(&early, &key, EARLY_FLOWS_MAX))
            count_early_loss(key.network.id);
    } else if (!count_drop(&watched, &key, WATCHED_FLOWS_MAX)) {
        count_lost();
    }
    return 0;
}

/* An iterator runs in the task that reads it, so it can see that task's descriptors. */
SEC("iter/task")
int read_salt(struct bpf_iter__task *context)
{
    struct salt_question *asked = scratch_of(&question);
    if (!asked || asked->id)
        return 0;
    struct task_struct *reader = (void *)bpf_get_current_task();
    struct file **files = BPF_CORE_READ(reader, files, fdt, fd), *file = NULL;
    bpf_probe_read_kernel(&file, sizeof(file), files + asked->fd);
    struct inode___namespace *inode = (void *)BPF_CORE_READ(file, f_inode);
    struct net *net = NULL;
    net = BPF_CORE_READ(inode, i_private) - bpf_core_field_offset(net->ns);
    asked->salt = BPF_CORE_READ(net, hash_mix);
    asked->id = BPF_CORE_READ(net, ns.inum);
    return 0;
}
