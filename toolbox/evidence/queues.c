#include "evidence/queues.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"
#include "collect/net/counters.h"
#include "kernel/net/resolver_files.h"
#include "kernel/net/socket_figures.h"

/* Linux delays an acknowledgement by 40 to 200 ms, in the hope of sending it with the reply. */
#define DELAYED_ACK_MIN_USEC (20 * USEC_PER_MSEC)
#define DELAYED_ACK_MAX_USEC (250 * USEC_PER_MSEC)

enum {
    QUEUES_PER_KIND_MAX = 2000,
};

/* Of the connections to one peer, or of those that wait on one local port. */
struct endpoint_totals {
    struct figure since_heard_usec, oldest_wait_usec;
    bool has_undecided;
};

static int compare_holders(const void *a, const void *b)
{
    const struct descriptor *first = *(const struct descriptor *const *)a;
    const struct descriptor *second = *(const struct descriptor *const *)b;
    return COMPARE(first->inode, second->inode);
}

void queue_survey_begin(struct queue_survey *survey, struct gathering *gathering,
                        struct sockets_evidence *evidence)
{
    *survey = (struct queue_survey){.gathering = gathering, .evidence = evidence};
    evidence->queues_left_out = figure_of(0);
    if (gathering->end != AT_END)
        return;
    const char *problem;
    const struct descriptor_list *files = gathering_descriptors(gathering, &problem);
    evidence->queues_problem = copy_of(problem);
    evidence->clients_unanswered = figure_of(0);
    VEC_FOREACH (file, files)
        if (S_ISSOCK(file->mode))
            VEC_PUSH(&survey->holders, file);
    VEC_SORT(&survey->holders, compare_holders);
}

const struct descriptor *queue_survey_holder(const struct queue_survey *survey, uint64_t inode)
{
    const struct descriptor *key = &(struct descriptor){.inode = inode};
    const struct descriptor **found = VEC_SEARCH(&survey->holders, &key, compare_holders);
    return found ? *found : NULL;
}

/* A local port has no address. */
static struct endpoint_totals *totals_of(struct queue_survey *survey,
                                         const struct ip_address *address, uint32_t port)
{
    struct endpoint key;
    memset(&key, 0, sizeof(key));
    if (address)
        key.address = address_unmapped(address);
    key.port = port;
    int64_t number = intern_find(&survey->endpoints, &key, sizeof(key));
    if (number >= 0)
        return &survey->totals.items[number];
    intern(&survey->endpoints, &key, sizeof(key));
    return VEC_ADD(&survey->totals);
}

/* The kernel keeps these times in ticks, and a request often follows a reply within one. */
static const char *last_data(const struct socket_figures *tcp)
{
    if (tcp->segments_sent == 0 || tcp->received_bytes == 0)
        return tcp->segments_sent ? "sent" : tcp->received_bytes ? "received" : NULL;
    if (tcp->since_sent_usec != tcp->since_received_usec)
        return tcp->since_sent_usec < tcp->since_received_usec ? "sent" : "received";
    /* A reply would have brought the acknowledgement with it. */
    uint64_t delay = tcp->since_sent_usec - MIN(tcp->since_sent_usec, tcp->since_acknowledged_usec);
    return delay >= DELAYED_ACK_MIN_USEC && delay <= DELAYED_ACK_MAX_USEC ? "sent" : "both";
}

static bool is_outgoing(const struct queue_survey *survey, const struct socket_entry *entry)
{
    uint16_t port = entry->local.port;
    return !(survey->listening_ports[port / 8] & 1 << port % 8);
}

/* One that has not been accepted has sent nothing, so its time since sending is its age. */
static void note_unaccepted(struct queue_survey *survey, const struct socket_entry *entry,
                            const struct socket_figures *figures)
{
    if (!figures->has_tcp_info ||
        (entry->state != SOCKET_ESTABLISHED && entry->state != SOCKET_CLOSE_WAIT))
        return;
    struct endpoint_totals *totals = totals_of(survey, NULL, entry->local.port);
    totals->oldest_wait_usec =
        figure_of(MAX(totals->oldest_wait_usec.value, figures->since_sent_usec));
}

/* Returns whether it may be waiting for a reply. */
static bool note_connection(struct queue_survey *survey, const struct socket_entry *entry,
                            const struct socket_figures *tcp)
{
    const char *last = last_data(tcp);
    if (!is_outgoing(survey, entry)) {
        survey->evidence->clients_unanswered.value += survey->gathering->end == AT_END &&
                                                      text_equal(last, "received") &&
                                                      tcp->since_received_usec >= QUEUE_WAIT_USEC;
        return false;
    }
    struct endpoint_totals *totals = totals_of(survey, &entry->peer.address, entry->peer.port);
    if (tcp->received_bytes)
        totals->since_heard_usec =
            figure_of(figure_is_known(totals->since_heard_usec)
                          ? MIN(totals->since_heard_usec.value, tcp->since_received_usec)
                          : tcp->since_received_usec);
    if (text_equal(last, "sent"))
        return tcp->received_bytes == 0 || tcp->since_sent_usec >= QUEUE_WAIT_USEC;
    /* Every connection of an idle pool can look like this, so one stands for all. */
    if (!text_equal(last, "both") || tcp->since_sent_usec < QUEUE_WAIT_USEC || !totals ||
        totals->has_undecided)
        return false;
    return totals->has_undecided = true;
}

static bool is_of_interest(struct queue_survey *survey, const struct socket_entry *entry,
                           const struct socket_figures *figures)
{
    bool has_queue = entry->receive_queue || entry->send_queue;
    if (entry->state == SOCKET_LISTEN || entry->state == SOCKET_SYN_SENT)
        return true;
    if (entry->kind != SOCKET_TCP)
        return has_queue || figures->drops.value ||
               (entry->kind == SOCKET_UDP && entry->peer.port == DNS_PORT);
    if (entry->state != SOCKET_ESTABLISHED)
        return false;
    return (figures->has_tcp_info && note_connection(survey, entry, figures)) || has_queue;
}

static char *local_name(const struct socket_entry *entry, const char *path)
{
    if (entry->family == AF_UNIX)
        return copy_of(path);
    if (entry->kind == SOCKET_TCP || entry->kind == SOCKET_UDP)
        return xstrdup(endpoint_format(&entry->local).text);
    return xasprintf("%u", entry->kind == SOCKET_RAW ? entry->local.port : entry->protocol);
}

static void add_progress(struct queue_facts *queue, const struct socket_figures *tcp)
{
    queue->last_data = copy_of(last_data(tcp));
    queue->acknowledged_bytes = figure_of(tcp->acknowledged_bytes);
    queue->received_bytes = figure_of(tcp->received_bytes);
    queue->since_sent_usec = figure_of(tcp->since_sent_usec);
    queue->since_received_usec = figure_of(tcp->since_received_usec);
    queue->segments_sent = figure_of(tcp->segments_sent);
    queue->segments_in_flight = figure_of(tcp->segments_in_flight);
    queue->segment_bytes = figure_of(tcp->segment_bytes);
    queue->since_acknowledged_usec = figure_of(tcp->since_acknowledged_usec);
    queue->peer_window_bytes = figure_of(tcp->peer_window_bytes);
    queue->mtu = figure_of(tcp->mtu);
}

void queue_survey_add(struct queue_survey *survey, const struct socket_entry *entry,
                      const char *path, struct attributes attributes,
                      const struct descriptor *holder)
{
    struct sockets_evidence *evidence = survey->evidence;
    struct socket_figures figures = socket_figures_of(entry->family, attributes);
    bool is_tcp = entry->kind == SOCKET_TCP, listens = entry->state == SOCKET_LISTEN;
    if (is_tcp && listens)
        survey->listening_ports[(uint16_t)entry->local.port / 8] |= 1 << entry->local.port % 8;
    if (is_tcp && !entry->inode)
        note_unaccepted(survey, entry, &figures);
    if (!entry->inode || (!holder && survey->gathering->end == AT_END))
        return;
    if (entry->is_from_proc && !evidence->queues_problem)
        evidence->queues_problem =
            xasprintf("this kernel has no sock_diag for %s sockets", socket_kind_name(entry->kind));
    if (!is_of_interest(survey, entry, &figures))
        return;
    if (survey->kept[entry->kind][listens]++ >= QUEUES_PER_KIND_MAX) {
        evidence->queues_left_out.value++;
        return;
    }
    struct ip_address peer = address_unmapped(&entry->peer.address);
    struct queue_facts *queue = VEC_ADD(&evidence->queues);
    *queue = (struct queue_facts){
        .inode = figure_of(entry->inode),
        .netid = xstrdup(socket_kind_name(entry->kind)),
        .state = xstrdup(socket_state_name(entry->state)),
        .local = local_name(entry, path),
        .local_port = figure_of(entry->local.port),
        .peer_address = peer.family ? xstrdup(address_format(&peer).text) : NULL,
        .peer_port = figure_of(entry->peer.port),
        .is_outgoing = figure_of(is_tcp ? is_outgoing(survey, entry) : !path),
        .pid = holder ? figure_of_pid(holder->process->pid) : UNKNOWN_FIGURE,
        .recv_q = figure_of(entry->receive_queue),
        .send_q = entry->is_from_proc && listens ? UNKNOWN_FIGURE : figure_of(entry->send_queue),
        .used_bytes = figures.used_bytes,
        .buffer_bytes = figures.buffer_bytes,
        .drops = figures.drops,
        .first_waiting = figures.first_waiting,
        .retransmits = figure_of(entry->retransmits),
    };
    if (figures.has_tcp_info && !listens)
        add_progress(queue, &figures);
}

static void add_totals(struct queue_survey *survey, struct queue_facts *queue)
{
    struct ip_address peer;
    if (!text_equal(queue->netid, "tcp") || address_parse(queue->peer_address ?: "", &peer) < 0)
        return;
    bool listens = text_equal(queue->state, "LISTEN");
    const struct endpoint_totals *totals = listens
                                               ? totals_of(survey, NULL, queue->local_port.value)
                                               : totals_of(survey, &peer, queue->peer_port.value);
    queue->oldest_wait_usec = totals->oldest_wait_usec;
    queue->since_peer_heard_usec = totals->since_heard_usec;
}

static struct figure read_setting(const struct target *target, const char *name)
{
    AUTO_BUFFER struct buffer text = {0};
    return target_read_net_sysctl(target, name, &text, NULL) == 0 ? figure_parse(buffer_text(&text))
                                                                  : UNKNOWN_FIGURE;
}

static void read_namespace(const struct target *target, struct sockets_evidence *evidence)
{
    AUTO(net_counters_free) struct net_counters counters = {0};
    target_read_net_counters(target, &counters, NULL);
    evidence->connects = net_counter(&counters, "TcpActiveOpens");
    evidence->failed_connects = net_counter(&counters, "TcpAttemptFails");
    evidence->udp_buffer_drops =
        figure_add(net_counter(&counters, "UdpRcvbufErrors"),
                   figure_or_zero(net_counter(&counters, "Udp6RcvbufErrors")));
    if (evidence->queues.count == 0)
        return;
    evidence->somaxconn = read_setting(target, "core/somaxconn");
    evidence->max_dgram_qlen = read_setting(target, "unix/max_dgram_qlen");
    evidence->rmem_max_bytes = read_setting(target, "core/rmem_max");
}

static int compare_queues(const void *a, const void *b)
{
    return COMPARE(((const struct queue_facts *)a)->inode.value,
                   ((const struct queue_facts *)b)->inode.value);
}

void queue_survey_end(struct queue_survey *survey)
{
    VEC_SORT(&survey->evidence->queues, compare_queues);
    VEC_FOREACH (queue, &survey->evidence->queues)
        add_totals(survey, queue);
    read_namespace(survey->gathering->target, survey->evidence);
    if (survey->gathering->end == AT_END)
        queue_survey_follow(survey);
    VEC_FREE(&survey->holders);
    VEC_FREE(&survey->totals);
    intern_free(&survey->endpoints);
}
