#include "trace/probes/dns/dns.h"

#include <bpf/libbpf.h>
#include <net/if_arp.h>
#include <sys/epoll.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file_limit.h"
#include "dns.skel.h"
#include "kernel/net/tap.h"
#include "trace/networks.h"
#include "trace/probes/dns/lookups.h"
#include "trace/session.h"

/* Packets are stamped with the time of day. A smaller change of it may be only our own delay. */
#define CLOCK_STEP_USEC (100 * USEC_PER_MSEC)

enum {
    BUFFER_BYTES = 4 << 20,
    /* More than the buffer holds, so that only a flood is left waiting. */
    PACKETS_PER_TURN = 8192,
    READY_MAX = 256,
};

/* A network's `data`. */
struct listener {
    struct probe_run *run;
    const struct traced_network *network;
    struct tap tap;
    struct dns_lookups lookups;
};

struct dns_state {
    struct trace_networks networks;
    int epoll_fd;
    int64_t clock_offset_usec;
    struct error problem; /* with the first network that could not be listened to */
    struct tapped_packet packet;
};

static void report(void *context, struct dns_event *event)
{
    const struct listener *listener = context;
    event->network_id = listener->network->id;
    event->base.owner = listener->network->owner;
    event->base.container = listener->network->name;
    probe_report(listener->run, &event->base);
}

static void count_losses(struct listener *listener)
{
    uint64_t drops = 0;
    if (tap_count_drops(&listener->tap, &drops) == 0 && drops > 0)
        listener->lookups.gap_usec = monotonic_usec();
    listener->run->lost += drops + listener->lookups.lost;
    listener->lookups.lost = 0;
}

/* Returns the moment until which all packets have been read. */
static uint64_t read_packets(struct listener *listener)
{
    struct dns_state *state = listener->run->state;
    struct tapped_packet *tapped = &state->packet;
    uint64_t began_usec = monotonic_usec(), last_usec = 0;
    int64_t offset_usec = realtime_usec() - began_usec;
    if (llabs(offset_usec - state->clock_offset_usec) > (int64_t)CLOCK_STEP_USEC)
        state->clock_offset_usec = offset_usec;
    count_losses(listener);
    int count = 0;
    for (; count < PACKETS_PER_TURN && tap_read(&listener->tap, tapped) == 0; count++) {
        const struct sockaddr_ll *origin = &tapped->origin;
        last_usec = MIN(tapped->time_usec - state->clock_offset_usec, monotonic_usec());
        const struct dns_packet packet = {
            .headers = packet_decode(ntohs(origin->sll_protocol), tapped->bytes, tapped->length,
                                     tapped->whole_length),
            .time_usec = last_usec,
            .interface = origin->sll_ifindex,
            .is_outgoing = origin->sll_pkttype == PACKET_OUTGOING,
            .is_loopback = origin->sll_hatype == ARPHRD_LOOPBACK,
        };
        dns_lookups_add(&listener->lookups, &packet);
    }
    count_losses(listener);
    return count < PACKETS_PER_TURN ? began_usec : last_usec;
}

static void stop_listening(struct traced_network *network)
{
    struct listener *listener = TAKE_POINTER(network->data);
    if (!listener)
        return;
    const struct dns_state *state = listener->run->state;
    /* Closing would not remove it while a child process has a copy. */
    epoll_ctl(state->epoll_fd, EPOLL_CTL_DEL, listener->tap.fd, NULL);
    close_fd(&listener->tap.fd);
    dns_lookups_close(&listener->lookups);
    free(listener);
}

static void report_the_rest(struct listener *listener)
{
    dns_lookups_finish(&listener->lookups, read_packets(listener));
}

static int listen_to(struct probe_run *run, struct traced_network *network, struct error *err)
{
    const struct dns_state *state = run->state;
    const struct dns_settings *settings = run->settings;
    int fd = traced_network_socket(run->session->names.scope.host, network, AF_PACKET, SOCK_DGRAM,
                                   0, err);
    if (fd < 0)
        return fd;
    struct listener *listener = network->data = xcalloc(1, sizeof(*listener));
    *listener = (struct listener){
        .run = run,
        .network = network,
        .tap.fd = fd,
        .lookups = {(settings ? settings->patience_usec : 0) ?: DNS_PATIENCE_USEC, report,
                    listener},
    };
    dns_lookups_open(&listener->lookups);
    int filter =
        bpf_program__fd(bpf_object__find_program_by_name(run->program.object, "keep_lookups"));
    int result = tap_start_program(&listener->tap, filter, BUFFER_BYTES);
    if (result == 0 && epoll_ctl(state->epoll_fd, EPOLL_CTL_ADD, fd,
                                 &(struct epoll_event){EPOLLIN, {.ptr = listener}}) < 0)
        result = negative_errno();
    if (result == 0)
        return 0;
    stop_listening(network);
    return error_system(err, result, "cannot watch the packets of %s",
                        network->name ?: trace_owner_name(NULL));
}

static void follow_networks(struct probe_run *run)
{
    struct dns_state *state = run->state;
    if (!trace_networks_update(&state->networks, &run->session->names))
        return;
    /* The new ones first, since closing a packet socket waits for an RCU grace period. */
    VEC_FOREACH (network, &state->networks)
        if ((*network)->is_wanted && !(*network)->has_left && !(*network)->data)
            listen_to(run, *network, state->problem.status ? NULL : &state->problem);
    VEC_FOREACH (network, &state->networks) {
        if ((*network)->data && ((*network)->has_left || !(*network)->is_wanted)) {
            report_the_rest((*network)->data);
            stop_listening(*network);
        }
    }
}

void dns_probe_catch_up(struct probe_run *run)
{
    const struct dns_state *state = run->state;
    if (!state || run->problem.status)
        return;
    struct epoll_event ready[READY_MAX];
    int count = epoll_wait(state->epoll_fd, ready, READY_MAX, 0);
    for (int i = 0; i < count; i++)
        read_packets(ready[i].data.ptr);
}

bool dns_probe_skips_hosts_network(const struct probe_run *run)
{
    const struct dns_state *state = run->state;
    VEC_FOREACH (network, &state->networks)
        if ((*network)->is_hosts && !(*network)->is_wanted)
            return !run->session->names.scope.target;
    return false;
}

static void take_turn(struct probe_run *run)
{
    const struct dns_state *state = run->state;
    follow_networks(run);
    dns_probe_catch_up(run);
    uint64_t now = monotonic_usec();
    run->wake_usec = state->networks.next_look_usec;
    VEC_FOREACH (network, &state->networks) {
        struct listener *listener = (*network)->data;
        if (!listener)
            continue;
        /* A query is overdue only if its answer is not waiting to be read. */
        uint64_t due_usec = dns_lookups_expire(&listener->lookups, 0);
        if (due_usec <= now)
            due_usec = dns_lookups_expire(&listener->lookups, read_packets(listener));
        run->wake_usec = MIN(run->wake_usec, due_usec);
    }
}

static int check(const struct dns_state *state, struct error *err)
{
    if (state->problem.status && err)
        *err = state->problem;
    return state->problem.status ? -EIO : 0;
}

static int start(struct probe_run *run, struct error *err)
{
    struct dns_state *state = run->state = xcalloc(1, sizeof(*state));
    state->clock_offset_usec = realtime_usec() - monotonic_usec();
    state->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (state->epoll_fd < 0)
        return error_system(err, errno, "cannot wait for packets");
    run->wake_fd = &state->epoll_fd;
    file_limit_raise();
    follow_networks(run);
    return check(state, err);
}

static int finish(struct probe_run *run, struct error *err)
{
    const struct dns_state *state = run->state;
    VEC_FOREACH (network, &state->networks)
        if ((*network)->data)
            report_the_rest((*network)->data);
    return check(state, err);
}

static void close_state(struct probe_run *run)
{
    struct dns_state *state = run->state;
    VEC_FOREACH (network, &state->networks)
        stop_listening(*network);
    trace_networks_close(&state->networks);
    close_fd(&state->epoll_fd);
    free(state);
}

/* The settings are not for the kernel's side. */
static void configure(const void *settings, struct trace_program *program)
{
    (void)settings;
    program->settings = NULL;
}

const struct probe dns_probe = {
    .elf_bytes = dns_bpf__elf_bytes,
    .configure = configure,
    .start = start,
    .pause = take_turn,
    .finish = finish,
    .close = close_state,
};
