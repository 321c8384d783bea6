#include "kernel/net/tap.h"

#include <linux/if_ether.h>
#include <sys/time.h>

#include "base/error.h"
#include "base/units.h"

enum {
    LINKTYPE_ETHERNET = 1,
    LINKTYPE_LINUX_SLL2 = 276,
};

/* What stands in for the link's header in a capture of any device. It is in network order. */
struct cooked_header {
    uint16_t protocol, reserved;
    uint32_t interface;
    uint16_t link_type;
    uint8_t direction, address_length;
    uint8_t address[8];
};

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value)) < 0 ? negative_errno() : 0;
}

static int start_filtered(const struct tap *tap, int interface, int buffer_bytes)
{
    /* Without CAP_NET_ADMIN, the buffer is as large as rmem_max allows. */
    if (set_option(tap->fd, SOL_SOCKET, SO_RCVBUFFORCE, buffer_bytes / 2) < 0)
        set_option(tap->fd, SOL_SOCKET, SO_RCVBUF, buffer_bytes / 2);
    int result = set_option(tap->fd, SOL_SOCKET, SO_TIMESTAMP, 1)
                     ?: set_option(tap->fd, SOL_PACKET, PACKET_AUXDATA, 1);
    const struct sockaddr_ll device = {
        .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL), .sll_ifindex = interface};
    if (result == 0 && bind(tap->fd, (const struct sockaddr *)&device, sizeof(device)) < 0)
        return negative_errno();
    return result;
}

int tap_start(const struct tap *tap, int interface, struct packet_selection selection)
{
    selection.snap_length = tap->snap_length;
    return packet_filter_attach(tap->fd, &selection)
               ?: start_filtered(tap, interface, TAP_BUFFER_BYTES);
}

int tap_start_program(const struct tap *tap, int program_fd, int buffer_bytes)
{
    return set_option(tap->fd, SOL_SOCKET, SO_ATTACH_BPF, program_fd)
               ?: start_filtered(tap, 0, buffer_bytes);
}

int tap_stop(const struct tap *tap)
{
    return packet_filter_attach(tap->fd, &(struct packet_selection){.snap_length = 0});
}

int tap_read(const struct tap *tap, struct tapped_packet *packet)
{
    union {
        struct cmsghdr aligned;
        char bytes[CMSG_SPACE(sizeof(struct timeval)) + CMSG_SPACE(sizeof(struct tpacket_auxdata))];
    } control;
    struct iovec data = {packet->bytes, sizeof(packet->bytes)};
    struct msghdr message = {.msg_name = &packet->origin,
                             .msg_namelen = sizeof(packet->origin),
                             .msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    packet->origin = (struct sockaddr_ll){0};
    ssize_t length = recvmsg(tap->fd, &message, MSG_DONTWAIT);
    if (length < 0)
        return negative_errno();
    packet->length = packet->whole_length = length;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
        if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_TIMESTAMP) {
            struct timeval time;
            memcpy(&time, CMSG_DATA(part), sizeof(time));
            packet->time_usec = time.tv_sec * USEC_PER_SEC + time.tv_usec;
        } else if (part->cmsg_level == SOL_PACKET && part->cmsg_type == PACKET_AUXDATA) {
            struct tpacket_auxdata extra;
            memcpy(&extra, CMSG_DATA(part), sizeof(extra));
            packet->whole_length = extra.tp_len;
        }
    }
    return 0;
}

int tap_count_drops(const struct tap *tap, uint64_t *drops)
{
    struct tpacket_stats statistics;
    socklen_t size = sizeof(statistics);
    if (getsockopt(tap->fd, SOL_PACKET, PACKET_STATISTICS, &statistics, &size) < 0)
        return negative_errno();
    *drops = statistics.tp_drops;
    return 0;
}

/* The file is in this machine's byte order, which a reader learns from the first word. */
void pcap_add_header(const struct tap *tap, struct buffer *file)
{
    const struct {
        uint32_t magic;
        uint16_t major, minor;
        uint32_t reserved[2], snap_length, link_type;
    } header = {0xa1b2c3d4,
                2,
                4,
                {0},
                tap->snap_length,
                tap->has_ethernet ? LINKTYPE_ETHERNET : LINKTYPE_LINUX_SLL2};
    buffer_add(file, &header, sizeof(header));
}

void pcap_add_packet(const struct tap *tap, const struct tapped_packet *packet, struct buffer *file)
{
    const struct sockaddr_ll *origin = &packet->origin;
    struct cooked_header cooked = {.protocol = origin->sll_protocol,
                                   .interface = htonl(origin->sll_ifindex),
                                   .link_type = htons(origin->sll_hatype),
                                   .direction = origin->sll_pkttype,
                                   .address_length = origin->sll_halen};
    memcpy(cooked.address, origin->sll_addr, sizeof(cooked.address));
    size_t added = tap->has_ethernet ? 0 : sizeof(cooked);
    size_t kept = MIN(added + packet->length, tap->snap_length);
    const uint32_t record[] = {packet->time_usec / USEC_PER_SEC, packet->time_usec % USEC_PER_SEC,
                               kept, added + packet->whole_length};
    added = MIN(added, kept);
    buffer_add(file, record, sizeof(record));
    buffer_add(file, &cooked, added);
    buffer_add(file, packet->bytes, kept - added);
}
