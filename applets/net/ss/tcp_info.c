/* ss -i: the kernel's struct tcp_info, with iproute2's names, order and omissions. */
#include "applets/net/ss/tcp_info.h"

#include <linux/inet_diag.h>
#include <linux/tcp.h>
#include <string.h>

#include "output/escape.h"
#include "output/record.h"

enum {
    STATE_LISTEN = 10,
    NO_THRESHOLD = 0xffff,
    USUAL_REORDERING = 3,
    UNSET_RTO_USEC = 3000000,
};

/* As everywhere in this layout, what is zero is left out. */
static void add_count(struct buffer *text, const char *label, unsigned long long count)
{
    if (count)
        buffer_printf(text, " %s:%llu", label, count);
}

static void add_msec(struct buffer *text, const char *label, uint32_t usec)
{
    if (usec)
        buffer_printf(text, " %s:%g", label, usec / 1000.0);
}

static void add_rate(struct buffer *text, const char *before, double bytes, bool is_numeric)
{
    static const char units[] = "kMGT";
    double bits = bytes * 8;
    size_t steps = 0;
    for (; !is_numeric && bits >= 1000 && units[steps]; steps++)
        bits /= 1000;
    if (steps)
        buffer_printf(text, "%s%.3g%cbps", before, bits, units[steps - 1]);
    else
        buffer_printf(text, is_numeric ? "%s%.0fbps" : "%s%gbps", before, bits);
}

static void add_options(const struct tcp_info *info, struct buffer *text)
{
    static const struct {
        unsigned bit;
        const char *name;
    } options[] = {
        {TCPI_OPT_TIMESTAMPS, "ts"},    {TCPI_OPT_SACK, "sack"},         {TCPI_OPT_ECN, "ecn"},
        {TCPI_OPT_ECN_SEEN, "ecnseen"}, {TCPI_OPT_SYN_DATA, "fastopen"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(options); i++)
        if (info->tcpi_options & options[i].bit)
            buffer_printf(text, " %s", options[i].name);
}

static void add_path(const struct tcp_info *info, struct buffer *text)
{
    if (info->tcpi_options & TCPI_OPT_WSCALE)
        buffer_printf(text, " wscale:%d,%d", info->tcpi_snd_wscale, info->tcpi_rcv_wscale);
    add_msec(text, "rto", info->tcpi_rto == UNSET_RTO_USEC ? 0 : info->tcpi_rto);
    add_count(text, "backoff", info->tcpi_backoff);
    if (info->tcpi_rtt)
        buffer_printf(text, " rtt:%g/%g", info->tcpi_rtt / 1000.0, info->tcpi_rttvar / 1000.0);
    add_msec(text, "ato", info->tcpi_ato);
    add_count(text, "mss", info->tcpi_snd_mss);
    add_count(text, "pmtu", info->tcpi_pmtu);
    add_count(text, "rcvmss", info->tcpi_rcv_mss);
    add_count(text, "advmss", info->tcpi_advmss);
    add_count(text, "cwnd", info->tcpi_snd_cwnd);
    add_count(text, "ssthresh",
              info->tcpi_snd_ssthresh < NO_THRESHOLD ? info->tcpi_snd_ssthresh : 0);
    add_count(text, "bytes_sent", info->tcpi_bytes_sent);
    add_count(text, "bytes_retrans", info->tcpi_bytes_retrans);
    add_count(text, "bytes_acked", info->tcpi_bytes_acked);
    add_count(text, "bytes_received", info->tcpi_bytes_received);
    add_count(text, "segs_out", info->tcpi_segs_out);
    add_count(text, "segs_in", info->tcpi_segs_in);
    add_count(text, "data_segs_out", info->tcpi_data_segs_out);
    add_count(text, "data_segs_in", info->tcpi_data_segs_in);
}

static void add_congestion_state(struct attributes attributes, bool is_numeric, struct buffer *text)
{
    struct tcp_dctcp_info dctcp;
    if (attribute_copy(attributes, INET_DIAG_DCTCPINFO, &dctcp, sizeof(dctcp))) {
        if (dctcp.dctcp_enabled)
            buffer_printf(text, " dctcp:(ce_state:%u,alpha:%u,ab_ecn:%u,ab_tot:%u)",
                          dctcp.dctcp_ce_state, dctcp.dctcp_alpha, dctcp.dctcp_ab_ecn,
                          dctcp.dctcp_ab_tot);
        else
            buffer_add_text(text, " dctcp:fallback_mode");
    }
    struct tcp_bbr_info bbr;
    if (!attribute_copy(attributes, INET_DIAG_BBRINFO, &bbr, sizeof(bbr)))
        return;
    add_rate(text, " bbr:(bw:", (uint64_t)bbr.bbr_bw_hi << 32 | bbr.bbr_bw_lo, is_numeric);
    buffer_printf(text, ",mrtt:%g", bbr.bbr_min_rtt / 1000.0);
    if (bbr.bbr_pacing_gain)
        buffer_printf(text, ",pacing_gain:%g", bbr.bbr_pacing_gain / 256.0);
    if (bbr.bbr_cwnd_gain)
        buffer_printf(text, ",cwnd_gain:%g", bbr.bbr_cwnd_gain / 256.0);
    buffer_add_char(text, ')');
}

static void add_limited(struct buffer *text, const char *label, unsigned long long usec,
                        unsigned long long busy_usec)
{
    if (usec)
        buffer_printf(text, " %s:%llums(%.1f%%)", label, usec / 1000, 100.0 * usec / busy_usec);
}

static void add_pace(const struct tcp_info *info, bool is_numeric, struct buffer *text)
{
    if (info->tcpi_rtt && info->tcpi_snd_mss && info->tcpi_snd_cwnd)
        add_rate(text, " send ",
                 (double)info->tcpi_snd_cwnd * info->tcpi_snd_mss * 1e6 / info->tcpi_rtt,
                 is_numeric);
    add_count(text, "lastsnd", info->tcpi_last_data_sent);
    add_count(text, "lastrcv", info->tcpi_last_data_recv);
    add_count(text, "lastack", info->tcpi_last_ack_recv);
    if (info->tcpi_pacing_rate && info->tcpi_pacing_rate != UINT64_MAX) {
        add_rate(text, " pacing_rate ", info->tcpi_pacing_rate, is_numeric);
        if (info->tcpi_max_pacing_rate && info->tcpi_max_pacing_rate != UINT64_MAX)
            add_rate(text, "/", info->tcpi_max_pacing_rate, is_numeric);
    }
    if (info->tcpi_delivery_rate)
        add_rate(text, " delivery_rate ", info->tcpi_delivery_rate, is_numeric);
    add_count(text, "delivered", info->tcpi_delivered);
    add_count(text, "delivered_ce", info->tcpi_delivered_ce);
    if (info->tcpi_delivery_rate_app_limited)
        buffer_add_text(text, " app_limited");
    if (info->tcpi_busy_time) {
        buffer_printf(text, " busy:%llums", info->tcpi_busy_time / 1000);
        add_limited(text, "rwnd_limited", info->tcpi_rwnd_limited, info->tcpi_busy_time);
        add_limited(text, "sndbuf_limited", info->tcpi_sndbuf_limited, info->tcpi_busy_time);
    }
}

static void add_losses(const struct tcp_info *info, struct buffer *text)
{
    add_count(text, "unacked", info->tcpi_unacked);
    if (info->tcpi_retrans || info->tcpi_total_retrans)
        buffer_printf(text, " retrans:%u/%u", info->tcpi_retrans, info->tcpi_total_retrans);
    add_count(text, "lost", info->tcpi_lost);
    /* A listener keeps its backlog limit in this field. */
    add_count(text, "sacked", info->tcpi_state == STATE_LISTEN ? 0 : info->tcpi_sacked);
    add_count(text, "dsack_dups", info->tcpi_dsack_dups);
    add_count(text, "fackets", info->tcpi_fackets);
    if (info->tcpi_reordering != USUAL_REORDERING)
        buffer_printf(text, " reordering:%u", info->tcpi_reordering);
    add_count(text, "reord_seen", info->tcpi_reord_seen);
    add_msec(text, "rcv_rtt", info->tcpi_rcv_rtt);
    add_count(text, "rcv_space", info->tcpi_rcv_space);
    add_count(text, "rcv_ssthresh", info->tcpi_rcv_ssthresh);
    add_count(text, "notsent", info->tcpi_notsent_bytes);
    add_msec(text, "minrtt", info->tcpi_min_rtt == UINT32_MAX ? 0 : info->tcpi_min_rtt);
    add_count(text, "rcv_ooopack", info->tcpi_rcv_ooopack);
    add_count(text, "snd_wnd", info->tcpi_snd_wnd);
}

void tcp_info_add(struct attributes attributes, bool with_options, bool is_numeric,
                  struct buffer *text)
{
    struct tcp_info info;
    if (!attribute_copy(attributes, INET_DIAG_INFO, &info, sizeof(info)))
        return;
    if (with_options)
        add_options(&info, text);
    const char *algorithm = attribute_text(attributes, INET_DIAG_CONG);
    if (algorithm) {
        buffer_add_char(text, ' ');
        escape_text(text, algorithm, strlen(algorithm));
    }
    add_path(&info, text);
    add_congestion_state(attributes, is_numeric, text);
    add_pace(&info, is_numeric, text);
    add_losses(&info, text);
}

void tcp_info_record(struct attributes attributes, struct output *out)
{
    struct tcp_info info;
    if (!attribute_copy(attributes, INET_DIAG_INFO, &info, sizeof(info)) ||
        info.tcpi_state == STATE_LISTEN)
        return;
    size_t size = attribute_size(attributes, INET_DIAG_INFO);
/* An older kernel's struct ends sooner. */
#define FIELD(key, member)                                                                         \
    record_field(out, key,                                                                         \
                 offsetof(struct tcp_info, member) < size ? value_uint(info.member) : NO_VALUE)
    record_begin_object(out, "tcp");
    record_field(out, "congestion",
                 value_optional_text(attribute_text(attributes, INET_DIAG_CONG)));
    FIELD("rto_usec", tcpi_rto);
    FIELD("rtt_usec", tcpi_rtt);
    FIELD("rttvar_usec", tcpi_rttvar);
    FIELD("mss_bytes", tcpi_snd_mss);
    FIELD("pmtu_bytes", tcpi_pmtu);
    FIELD("cwnd", tcpi_snd_cwnd);
    FIELD("sent_bytes", tcpi_bytes_sent);
    FIELD("retransmitted_bytes", tcpi_bytes_retrans);
    FIELD("acked_bytes", tcpi_bytes_acked);
    FIELD("received_bytes", tcpi_bytes_received);
    FIELD("unsent_bytes", tcpi_notsent_bytes);
    FIELD("segs_out", tcpi_segs_out);
    FIELD("segs_in", tcpi_segs_in);
    FIELD("unacked", tcpi_unacked);
    FIELD("lost", tcpi_lost);
    FIELD("retransmits", tcpi_total_retrans);
    FIELD("busy_usec", tcpi_busy_time);
    FIELD("rwnd_limited_usec", tcpi_rwnd_limited);
    FIELD("sndbuf_limited_usec", tcpi_sndbuf_limited);
    FIELD("snd_wnd_bytes", tcpi_snd_wnd);
    record_end(out);
}
