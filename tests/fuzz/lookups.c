/* DNS as dnssnoop and capture see it on the wire. */
#include "fuzz.h"

#include <linux/if_ether.h>

#include "kernel/net/dns_message.h"
#include "trace/probes/dns/lookups.h"

static void check_event(void *context, struct dns_event *event)
{
    REQUIRE(*event->name && event->addresses.count <= event->answers.count);
    REQUIRE(event->ending == DNS_WAS_ANSWERED || event->answers.count == 0);
    output_line(context, "%s", event->name);
    VEC_FOREACH (answer, &event->answers)
        output_line(context, "%s", *answer);
}

/* The input is one message, and also a series of packets, each after a choice and its length. */
FUZZ_TARGET(lookups)
{
    AUTO_SINK struct sink sink = {0};
    sink_open(&sink, false);
    AUTO_FREE uint8_t *whole = copy_exactly(input->data, input->length);
    AUTO(dns_message_free) struct dns_message message = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (dns_message_read(whole, input->length, &message))
        dns_message_format(&text, &message);
    REQUIRE(message.count <= message.answers);
    output_line(&sink.out, "%s", buffer_text(&text));

    AUTO(dns_lookups_close)
    struct dns_lookups lookups = {
        .patience_usec = 5 * USEC_PER_SEC, .report = check_event, .context = &sink.out};
    dns_lookups_open(&lookups);
    uint64_t now = 1;
    for (size_t at = 0, length; at + 2 <= input->length; at += 2 + length) {
        unsigned choice = whole[at];
        length = MIN(whole[at + 1], input->length - at - 2);
        AUTO_FREE uint8_t *bytes = copy_exactly(whole + at + 2, length);
        now += (choice >> 4) * USEC_PER_SEC;
        const struct dns_packet packet = {
            .headers = packet_decode(choice & 1 ? ETH_P_IPV6 : ETH_P_IP, bytes, length, length),
            .time_usec = now,
            .interface = choice & 8,
            .is_outgoing = choice & 6,
            .is_loopback = choice & 4,
        };
        AUTO(dns_message_free) struct dns_message first = {0};
        dns_packet_read(&packet.headers, &first);
        dns_lookups_add(&lookups, &packet);
    }
    dns_lookups_finish(&lookups, now);
}
