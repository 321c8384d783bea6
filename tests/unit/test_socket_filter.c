#include "unit.h"

#include "base/text.h"
#include "kernel/net/socket_filter.h"

static const struct port_names no_ports;
static const struct link_list no_links;
static const struct filter_names names = {&no_ports, &no_links, false};

static struct socket_entry connection(const char *local, unsigned local_port, unsigned peer_port)
{
    struct socket_entry entry = {.kind = SOCKET_TCP};
    assert_int_equal(address_parse(local, &entry.local.address), 0);
    entry.family = entry.local.address.family;
    entry.local.port = local_port;
    entry.peer = (struct endpoint){entry.local.address, peer_port};
    return entry;
}

/* 1 or 0, or the parser's error. */
static int verdict(const char *text, struct socket_entry entry)
{
    AUTO(socket_filter_free) struct socket_filter filter = {0};
    return socket_filter_parse(text, &names, &filter, NULL)
               ?: socket_filter_accepts(&entry, NULL, &filter);
}

UNIT_TEST(socket_filter_reads_addresses_in_every_form)
{
    struct socket_entry mapped = connection("::ffff:10.1.2.3", 80, 5000);
    struct socket_entry six = connection("fe80::1", 80, 5000);
    assert_int_equal(verdict("src 10/8", mapped), 1);
    assert_int_equal(verdict("src 10.1.2.0/23:80", mapped), 1);
    assert_int_equal(verdict("src 10.1.4.0/23", mapped), 0);
    assert_int_equal(verdict("src [::ffff:10.1.2.3]:81", mapped), 0);
    assert_int_equal(verdict("src fe80::/10", six), 1);
    assert_int_equal(verdict("src [fe80::]/10:80", six), 1);
    assert_int_equal(verdict("src [fe80::/10]:80", six), 1);
    assert_int_equal(verdict("src != 0.0.0.0/0", six), 1);
    assert_int_equal(verdict("(sport=:80)&&!(dport<5000)", six), 1);
    assert_int_equal(verdict("src 10.0.0.1/33", mapped), -EINVAL);
}

UNIT_TEST(socket_filter_never_takes_an_inode_for_a_port)
{
    struct socket_entry local = {.family = AF_UNIX, .local.port = 80};
    assert_int_equal(verdict("sport = :80", local), 0);
}

/* Adds a random expression, and returns its value for the entry, worked out as it is written. */
static bool add_expression(uint64_t *seed, const struct socket_entry *entry, int depth,
                           struct buffer *text)
{
    bool value = false;
    size_t terms = 1 + random_below(seed, 3);
    for (size_t i = 0; i < terms; i++) {
        static const char *const joints[] = {" or ", " || ", " and ", " & ", " "};
        size_t joint = i ? random_below(seed, ARRAY_LENGTH(joints)) : 0;
        bool is_negated = random_below(seed, 4) == 0, term;
        buffer_printf(text, "%s%s", i ? joints[joint] : "", is_negated ? "not " : "");
        if (depth > 0 && random_below(seed, 2)) {
            buffer_add_text(text, "( ");
            term = add_expression(seed, entry, depth - 1, text);
            buffer_add_text(text, " )");
        } else {
            static const char *const signs[] = {"<", "le", "==", "!=", ">=", "gt"};
            bool is_peer = random_below(seed, 2);
            unsigned have = is_peer ? entry->peer.port : entry->local.port;
            unsigned port = 1 + random_below(seed, 4),
                     sign = random_below(seed, ARRAY_LENGTH(signs));
            buffer_printf(text, "%cport %s :%u", is_peer ? 'd' : 's', signs[sign], port);
            term = (bool[]){have<port, have <= port, have == port, have != port, have >= port, have>
                                port}[sign];
        }
        term ^= is_negated;
        value = joint < 2 ? value || term : value && term;
    }
    return value;
}

UNIT_TEST(socket_filter_agrees_with_direct_evaluation)
{
    uint64_t seed = 61;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        AUTO_BUFFER struct buffer text = {0};
        struct socket_entry entry =
            connection("10.0.0.1", 1 + random_below(&seed, 4), 1 + random_below(&seed, 4));
        bool expected = add_expression(&seed, &entry, 4, &text);
        assert_int_equal(verdict(text.data, entry), expected);
    }
}

static int verdict_when_nested(const char *opening, const char *closing, size_t times)
{
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < times; i++)
        buffer_add_text(&text, opening);
    buffer_add_text(&text, "sport 1 or sport 80");
    for (size_t i = 0; i < times; i++)
        buffer_add_text(&text, closing);
    return verdict(text.data, connection("10.0.0.1", 80, 1));
}

UNIT_TEST(socket_filter_limits_depth_and_not_length)
{
    assert_int_equal(verdict_when_nested("sport 2 or (", ")", FILTER_DEPTH_MAX), 1);
    assert_int_equal(verdict_when_nested("sport 2 or (", ")", FILTER_DEPTH_MAX + 1), -EINVAL);
    assert_int_equal(verdict_when_nested("(", "", 100000), -EINVAL);
    assert_int_equal(verdict_when_nested("not ", "", 100000), -EINVAL);
    assert_int_equal(verdict_when_nested("sport 2 or ", "", 20000), 1);
}

UNIT_TEST(socket_filter_accepts_or_explains_damaged_text)
{
    uint64_t seed = 62;
    int parsed = 0;
    AUTO_BUFFER struct buffer text = {0};
    struct socket_entry entry = connection("::1", 80, 1);
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        random_damage(
            &seed,
            "state big excl closing ( src [::1]:80 or dst 10/8 ) and not dport >= :9 dev 1 src /a*",
            &text);
        AUTO(socket_filter_free) struct socket_filter filter = {0};
        struct error err = {0};
        if (socket_filter_parse(buffer_text(&text), &names, &filter, &err) < 0) {
            assert_int_equal(err.status, STATUS_USAGE);
            continue;
        }
        socket_filter_accepts(&entry, NULL, &filter);
        parsed++;
    }
    assert_in_range(parsed, 1, PROPERTY_ROUNDS - 1);
}
