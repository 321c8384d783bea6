#include "trace/probes/dns/dns.h"

#include <bpf/libbpf.h>
#include <net/if_arp.h>
#include <sys/epoll.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file_limit.h"
#include "dns.skel.h"
#include "kernel/net/tap.h"
#include "trace/probes/dns/lookups.h"
#include "trace/probes/dns/starting.h"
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
    bool is_read;
    struct dns_lookups lookups;
};

struct dns_state {
    struct trace_networks networks;
    struct starting_networks starting;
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
    if (listener && listener->is_read)
        dns_lookups_finish(&listener->lookups, read_packets(listener));
}

static int open_listener(struct probe_run *run, struct traced_network *network, struct error *err)
{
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
        .lookups = {.patience_usec = (settings ? settings->patience_usec : 0) ?: DNS_PATIENCE_USEC,
                    .report = report,
                    .context = listener},
    };
    dns_lookups_open(&listener->lookups);
    int filter =
        bpf_program__fd(bpf_object__find_program_by_name(run->program.object, "keep_lookups"));
    int result = tap_start_program(&listener->tap, filter, BUFFER_BYTES);
    if (result == 0)
        return 0;
    stop_listening(network);
    return error_system(err, result, "cannot watch the packets of %s",
                        network->name ?: trace_owner_name(NULL));
}

/* Until its network is wanted, the packets stay in the socket. */
static void listen_to(struct probe_run *run, struct traced_network *network)
{
    struct dns_state *state = run->state;
    struct error *err = state->problem.status || !network->is_wanted ? NULL : &state->problem;
    if (!network->data)
        open_listener(run, network, err);
    struct listener *listener = network->data;
    if (!listener || listener->is_read || !network->is_wanted)
        return;
    listener->is_read = true;
    if (epoll_ctl(state->epoll_fd, EPOLL_CTL_ADD, listener->tap.fd,
                  &(struct epoll_event){EPOLLIN, {.ptr = listener}}) < 0)
        error_system(err, errno, "cannot wait for packets");
}

static void take_over_early_socket(struct dns_state *state, struct traced_network *network)
{
    struct traced_network *early = starting_networks_find(&state->starting, network->id);
    if (!early)
        return;
    early->has_left = true;
    if (early->data && !network->data) {
        struct listener *listener = network->data = TAKE_POINTER(early->data);
        listener->network = network;
    }
}

static void leave(struct traced_network *network)
{
    report_the_rest(network->data);
    stop_listening(network);
}

/* Sockets are opened before any is closed, since that waits for an RCU grace period. */
static void follow_networks(struct probe_run *run)
{
    struct dns_state *state = run->state;
    const struct trace_names *names = &run->session->names;
    bool has_changed = trace_networks_update(&state->networks, names);
    run->wake_usec = MIN(state->networks.next_look_usec,
                         starting_networks_update(&state->starting, &state->networks, names));
    VEC_FOREACH (network, &state->networks) {
        if (has_changed && (*network)->is_wanted && !(*network)->has_left) {
            take_over_early_socket(state, *network);
            listen_to(run, *network);
        }
    }
    VEC_FOREACH (early, &state->starting)
        if (!(*early)->network.has_left)
            listen_to(run, &(*early)->network);
    VEC_FOREACH (early, &state->starting)
        if ((*early)->network.has_left)
            leave(&(*early)->network);
    VEC_FOREACH (network, &state->networks)
        if ((*network)->has_left || !(*network)->is_wanted)
            leave(*network);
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

static void expire(struct listener *listener)
{
    if (!listener)
        return;
    /* A query is overdue only if its answer is not waiting to be read. */
    uint64_t due_usec = dns_lookups_expire(&listener->lookups, 0);
    if (due_usec != NO_DEADLINE && due_usec <= monotonic_usec())
        due_usec = dns_lookups_expire(&listener->lookups, read_packets(listener));
    listener->run->wake_usec = MIN(listener->run->wake_usec, due_usec);
}

static void take_turn(struct probe_run *run)
{
    const struct dns_state *state = run->state;
    follow_networks(run);
    dns_probe_catch_up(run);
    VEC_FOREACH (network, &state->networks)
        expire((*network)->data);
    VEC_FOREACH (early, &state->starting)
        expire((*early)->network.data);
}

static int check(const struct dns_state *state, struct error *err)
{
    const struct error *problem =
        state->problem.status ? &state->problem : &state->networks.problem;
    if (problem->status && err)
        *err = *problem;
    return problem->status ? -EIO : 0;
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
        report_the_rest((*network)->data);
    VEC_FOREACH (early, &state->starting)
        report_the_rest((*early)->network.data);
    return check(state, err);
}

static void close_state(struct probe_run *run)
{
    struct dns_state *state = run->state;
    VEC_FOREACH (network, &state->networks)
        stop_listening(*network);
    VEC_FOREACH (early, &state->starting)
        stop_listening(&(*early)->network);
    starting_networks_close(&state->starting);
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
