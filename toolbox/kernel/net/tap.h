/* Capturing with a packet socket, and writing what it gives as a pcap file. */
#pragma once

#include <linux/if_packet.h>

#include "base/buffer.h"
#include "kernel/net/packet_filter.h"

enum {
    SNAP_LENGTH_MAX = 262144,
    TAP_BUFFER_BYTES = 16 << 20,
};

struct tap {
    int fd;
    /* A SOCK_RAW socket on one Ethernet device. Otherwise SOCK_DGRAM, which has no link header. */
    bool has_ethernet;
    uint32_t snap_length; /* of a record in the file */
};

struct tapped_packet {
    uint64_t time_usec; /* since the epoch */
    struct sockaddr_ll origin;
    size_t length, whole_length;
    uint8_t bytes[SNAP_LENGTH_MAX];
};

/* The socket must have protocol 0, so that nothing is queued before the filter. 0 is any device. */
int tap_start(const struct tap *tap, int interface, struct packet_selection selection);
/* The same on any device, with a loaded BPF program as the filter. */
int tap_start_program(const struct tap *tap, int program_fd, int buffer_bytes);
/* Lets no more packets in. Those that are queued can still be read. */
int tap_stop(const struct tap *tap);
/* -EAGAIN if none is waiting. */
int tap_read(const struct tap *tap, struct tapped_packet *packet);
/* The packets that passed the filter and found the buffer full, since the last call. */
int tap_count_drops(const struct tap *tap, uint64_t *drops);

void pcap_add_header(const struct tap *tap, struct buffer *file);
void pcap_add_packet(const struct tap *tap, const struct tapped_packet *packet,
                     struct buffer *file);
