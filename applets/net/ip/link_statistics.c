/* ip -s link: a block of counters for each direction, and with -s -s one of errors too. */
#include "applets/net/ip/view.h"
#include "output/record.h"

enum {
    COLUMNS = 7,
    RX = 0,
    RX_ERRORS,
    TX,
    TX_ERRORS,
    BLOCKS,
};

/* The last column shows only when it is not zero. A block of errors has no first column. */
struct block {
    const char *title;
    const char *headers[COLUMNS];
    uint64_t values[COLUMNS];
};

static void write_block(struct ip_view *view, const struct block *block, const int *widths)
{
    bool is_errors = !block->headers[0];
    bool has_last = block->values[COLUMNS - 1] != 0;
    output_text(view->out, "    %s%*s", block->title, widths[0] - (int)strlen(block->title),
                block->headers[0] ?: "");
    for (int i = 1; i < COLUMNS - 1; i++)
        output_text(view->out, " %*s", widths[i], block->headers[i]);
    if (has_last || !is_errors)
        output_text(view->out, " %*s", widths[COLUMNS - 1],
                    has_last ? block->headers[COLUMNS - 1] : "");
    ip_break(view, "    ");
    if (is_errors)
        output_text(view->out, "%*s ", widths[0], "");
    for (int i = is_errors; i < COLUMNS - !has_last; i++)
        output_text(view->out, "%*ju ", widths[i], (uintmax_t)block->values[i]);
}

static void write_text(struct ip_view *view, const struct rtnl_link_stats64 *s, uint64_t changes)
{
    const struct block blocks[BLOCKS] = {
        {"RX: ",
         {"bytes", "packets", "errors", "dropped", "missed", "mcast", "compressed"},
         {s->rx_bytes, s->rx_packets, s->rx_errors, s->rx_dropped, s->rx_missed_errors,
          s->multicast, s->rx_compressed}},
        {"RX errors:",
         {NULL, "length", "crc", "frame", "fifo", "overrun", "nohandler"},
         {0, s->rx_length_errors, s->rx_crc_errors, s->rx_frame_errors, s->rx_fifo_errors,
          s->rx_over_errors, s->rx_nohandler}},
        {"TX: ",
         {"bytes", "packets", "errors", "dropped", "carrier", "collsns", "compressed"},
         {s->tx_bytes, s->tx_packets, s->tx_errors, s->tx_dropped, s->tx_carrier_errors,
          s->collisions, s->tx_compressed}},
        {"TX errors:",
         {NULL, "aborted", "fifo", "window", "heartbt", "transns", ""},
         {0, s->tx_aborted_errors, s->tx_fifo_errors, s->tx_window_errors, s->tx_heartbeat_errors,
          changes}},
    };
    int step = view->statistics > 1 ? 1 : 2;
    int widths[COLUMNS] = {10, 7, 6, 7, 7, 7, 10};
    for (int block = 0; block < BLOCKS; block += step)
        for (int i = 0; i < COLUMNS; i++)
            widths[i] =
                MAX(widths[i], snprintf(NULL, 0, "%ju", (uintmax_t)blocks[block].values[i]));
    for (int block = 0; block < BLOCKS; block += step) {
        if (block > 0)
            ip_break(view, "");
        write_block(view, &blocks[block], widths);
    }
}

static void write_json(struct ip_view *view, const struct rtnl_link_stats64 *s, uint64_t changes)
{
    record_begin_object(view->out, "stats64");
    record_begin_object(view->out, "rx");
    ip_number(view, "bytes", NULL, s->rx_bytes);
    ip_number(view, "packets", NULL, s->rx_packets);
    ip_number(view, "errors", NULL, s->rx_errors);
    ip_number(view, "dropped", NULL, s->rx_dropped);
    ip_number(view, "over_errors", NULL, s->rx_over_errors);
    ip_number(view, "multicast", NULL, s->multicast);
    if (view->statistics > 1) {
        ip_number(view, "length_errors", NULL, s->rx_length_errors);
        ip_number(view, "crc_errors", NULL, s->rx_crc_errors);
        ip_number(view, "frame_errors", NULL, s->rx_frame_errors);
        ip_number(view, "fifo_errors", NULL, s->rx_fifo_errors);
        ip_number(view, "missed_errors", NULL, s->rx_missed_errors);
        if (s->rx_nohandler)
            ip_number(view, "nohandler", NULL, s->rx_nohandler);
    }
    record_end(view->out);
    record_begin_object(view->out, "tx");
    ip_number(view, "bytes", NULL, s->tx_bytes);
    ip_number(view, "packets", NULL, s->tx_packets);
    ip_number(view, "errors", NULL, s->tx_errors);
    ip_number(view, "dropped", NULL, s->tx_dropped);
    ip_number(view, "carrier_errors", NULL, s->tx_carrier_errors);
    ip_number(view, "collisions", NULL, s->collisions);
    if (view->statistics > 1) {
        ip_number(view, "aborted_errors", NULL, s->tx_aborted_errors);
        ip_number(view, "fifo_errors", NULL, s->tx_fifo_errors);
        ip_number(view, "window_errors", NULL, s->tx_window_errors);
        ip_number(view, "heartbeat_errors", NULL, s->tx_heartbeat_errors);
        ip_number(view, "carrier_changes", NULL, changes);
    }
    record_end(view->out);
    record_end(view->out);
}

void ip_write_link_statistics(struct ip_view *view, const struct link *link)
{
    struct rtnl_link_stats64 statistics;
    uint64_t changes = attribute_or_zero(link->attributes, IFLA_CARRIER_CHANGES);
    if (attribute_copy(link->attributes, IFLA_STATS64, &statistics, sizeof(statistics)))
        (view->out->json ? write_json : write_text)(view, &statistics, changes);
}
