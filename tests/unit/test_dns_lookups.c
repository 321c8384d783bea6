/* DNS messages, and their pairing into lookups. */
#include "unit.h"

#include "base/alloc.h"
#include "kernel/net/dns_message.h"
#include "trace/probes/dns/lookups.h"

#define QUESTION "\2db\4test\0\0\1\0\1"
#define RECORD(type, size) "\300\14\0" type "\0\1\0\0\0\36\0" size

static const uint8_t query[] = "\0\7\1\0\0\1\0\0\0\0\0\0" QUESTION;
/* clang-format off */
static const uint8_t reply[] = "\0\7\205\200\0\1\0\5\0\0\0\0" QUESTION
    RECORD("\5", "\4") "\1x\300\17"
    RECORD("\1", "\4") "\12\0\0\7"
    RECORD("\17", "\4") "\0\12\300\14"
    RECORD("\41", "\10") "\0\1\0\2\0\120\300\14"
    RECORD("\20", "\4") "\3a\n\"";
/* clang-format on */

UNIT_TEST(dns_records_are_written_as_tcpdump_writes_them)
{
    AUTO(dns_message_free) struct dns_message message = {0};
    AUTO_BUFFER struct buffer text = {0};
    assert_true(dns_message_read(reply, sizeof(reply) - 1, &message));
    dns_message_format(&text, &message);
    assert_string_equal(text.data, "7* 5/0/0 CNAME x.test., A 10.0.0.7, MX db.test. 10, "
                                   "SRV db.test.:80 1 2, TXT \"a\\010\\034\"");
}

UNIT_TEST(dns_messages_that_are_cut_or_damaged_claim_no_more_than_is_there)
{
    uint64_t seed = 53;
    for (int round = 0; round < 5 * PROPERTY_ROUNDS; round++) {
        size_t length = 1 + random_below(&seed, sizeof(reply) - 2);
        AUTO_FREE uint8_t *bytes = memcpy(xcalloc(length, 1), reply, length);
        bool is_damaged = round % 2;
        if (is_damaged)
            bytes[random_below(&seed, length)] = random_next(&seed);
        AUTO(dns_message_free) struct dns_message message = {0};
        AUTO_BUFFER struct buffer text = {0};
        if (!dns_message_read(bytes, length, &message))
            continue;
        dns_message_format(&text, &message);
        assert_true(message.count <= message.answers);
        assert_true(is_damaged || strstr(text.data, "[|domain]"));
    }
}

static void note(void *context, struct dns_event *event)
{
    buffer_printf(context, "%d:%u:%zu:%u ", event->ending, event->server.address.bytes[3],
                  event->answers.count, event->tries);
}

static struct dns_packet packet_of(uint8_t server, bool is_query, uint64_t time_usec)
{
    const struct endpoint near = {{AF_INET, {10, 0, 0, 1}}, 4000},
                          far = {{AF_INET, {10, 0, 0, server}}, DNS_PORT};
    return (struct dns_packet){
        .headers = {.kind = PACKET_UDP,
                    .source = is_query ? near : far,
                    .destination = is_query ? far : near,
                    .payload = is_query ? query : reply,
                    .captured_length = (is_query ? sizeof(query) : sizeof(reply)) - 1},
        .time_usec = time_usec,
        .is_outgoing = is_query,
    };
}

static void add(struct dns_lookups *lookups, struct dns_packet packet)
{
    dns_lookups_add(lookups, &packet);
}

UNIT_TEST(dns_one_query_to_two_servers_is_two_lookups_and_a_repeat_is_a_try)
{
    AUTO_BUFFER struct buffer seen = {0};
    AUTO(dns_lookups_close)
    struct dns_lookups lookups = {.patience_usec = 100, .report = note, .context = &seen};
    dns_lookups_open(&lookups);
    add(&lookups, packet_of(2, true, 1));
    add(&lookups, packet_of(3, true, 2));
    add(&lookups, packet_of(2, true, 50));
    add(&lookups, packet_of(3, false, 60));
    add(&lookups, packet_of(3, false, 61));
    add(&lookups, packet_of(4, true, 70));
    dns_lookups_finish(&lookups, 101);
    assert_string_equal(seen.data, "0:3:5:1 1:2:0:2 3:4:0:1 ");
}

UNIT_TEST(dns_queries_past_the_limit_are_counted)
{
    AUTO(dns_lookups_close) struct dns_lookups lookups = {.patience_usec = 100};
    dns_lookups_open(&lookups);
    struct dns_packet packet = packet_of(2, true, 1);
    for (int i = 0; i < LOOKUPS_MAX + 3; i++, packet.headers.source.port++)
        add(&lookups, packet);
    assert_int_equal(lookups.lost, 3);
}

UNIT_TEST(dns_streams_give_each_message_once_however_they_are_cut)
{
    static const uint8_t bytes[] = "\0\3abc\0\1d\0\4efgh";
    uint64_t seed = 54;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        AUTO(dns_streams_free) struct dns_streams streams = {0};
        AUTO_BUFFER struct buffer seen = {0};
        bool has_gap = false;
        for (size_t sent = 0, length; sent < sizeof(bytes) - 1;) {
            size_t start = random_below(&seed, sent + 1);
            size_t size = 1 + random_below(&seed, sizeof(bytes) - 1 - start);
            const struct packet_headers segment = {.sequence = UINT32_MAX - 5 + start,
                                                   .payload = bytes + start,
                                                   .captured_length = size};
            struct dns_stream *stream = dns_streams_add(&streams, &segment, &has_gap);
            for (const uint8_t *message; (message = dns_stream_next(stream, &length));)
                buffer_printf(&seen, "%.*s,", (int)length, (const char *)message);
            sent = MAX(sent, start + size);
        }
        assert_string_equal(seen.data, "abc,d,efgh,");
        assert_false(has_gap);
    }
}
