/* The parsers of /proc/net, /etc/services, resolv.conf and hosts, and of addresses. */
#include "unit.h"

#include "base/alloc.h"
#include "base/text.h"
#include "kernel/net/counters.h"
#include "kernel/net/port_names.h"
#include "kernel/net/resolver_files.h"
#include "kernel/net/socket_sources.h"

static const char snmp[] = "Tcp: MaxConn CurrEstab RetransSegs\nTcp: -1 3 18446744073709551615\n"
                           "Udp: InDatagrams RcvbufErrors\nUdp: 7\n";
static const char sockstat[] = "sockets: used 9\nTCP: inuse 5 orphan 0 tw 2\n";
static const char services[] =
    "# x\nhttp 80/tcp www # web\nalt 80/tcp\ndomain 53/udp\ngre 47 GRE\n";
static const char resolv_conf[] = "; note\nnameserver bad\nnameserver fe80::1%eth0\n search x\n"
                                  "domain old\nsearch a.test b.test.\noptions ndots:99 timeout:1\n"
                                  "nameserver 10.0.0.2\nnameserver 10.0.0.3\nnameserver 10.0.0.4\n";
static const char hosts[] = "# 10.0.0.9 db\n10.0.0.1\tmain DB\r\nnonsense db\n::1\n::2 db # main\n";
/* Its addresses read the same in either byte order. */
static const char tcp_line[] = "   0: 0A00000A:0050 0B00000B:C350 01 00000005:00000006 02:00000064 "
                               "00000000  1000        0 4242 1 0000000000000000 20 4 30 10 -1";
static const char unix_line[] = "0000000000000000: 00000002 00000000 00010000 0005 01 77 /a b";

UNIT_TEST(net_counters_leave_out_what_has_no_value)
{
    AUTO(net_counters_free) struct net_counters counters = {0};
    AUTO_FREE char *table = xstrdup(snmp);
    AUTO_FREE char *sockets = xstrdup(sockstat);
    net_counters_parse_table(table, &counters);
    net_counters_parse_sockstat(sockets, &counters);
    net_counters_parse_list((char[]){"Udp6InErrors \t 4\nBroken\n"}, &counters);
    assert_figure(net_counter(&counters, "TcpRetransSegs"), UINT64_MAX);
    assert_figure(net_counter(&counters, "UdpInDatagrams"), 7);
    assert_figure(net_counter(&counters, "TCP.tw"), 2);
    assert_figure(net_counter(&counters, "Udp6InErrors"), 4);
    assert_unknown(net_counter(&counters, "TcpMaxConn"));
    assert_unknown(net_counter(&counters, "UdpRcvbufErrors"));
}

UNIT_TEST(net_port_names_show_the_first_and_accept_any)
{
    AUTO(port_names_free) struct port_names names = {0};
    AUTO_FREE char *text = xstrdup(services);
    port_names_parse(text, &names);
    assert_string_equal(port_name(&names, PORTS_TCP, 80), "http");
    assert_string_equal(port_name(&names, PORTS_RAW, 47), "gre");
    assert_null(port_name(&names, PORTS_TCP, 53));
    assert_int_equal(port_parse(&names, "www"), 80);
    assert_int_equal(port_parse(&names, "gre"), -EINVAL);
    assert_int_equal(port_parse(&names, "65536"), -EINVAL);
}

static void assert_candidates(const struct resolver_settings *settings, const char *name,
                              const char *expected)
{
    AUTO(string_list_free) struct string_list candidates = {0};
    AUTO_BUFFER struct buffer joined = {0};
    resolver_candidates(settings, name, &candidates);
    VEC_FOREACH (candidate, &candidates)
        buffer_join(&joined, " ", *candidate);
    assert_string_equal(buffer_text(&joined), expected);
}

UNIT_TEST(net_resolv_conf_follows_glibc)
{
    AUTO(resolver_settings_free) struct resolver_settings settings = {0};
    AUTO_FREE char *text = xstrdup(resolv_conf);
    assert_int_equal(resolver_settings_parse(text, &settings), 0);
    assert_int_equal(settings.server_count, 3);
    assert_string_equal(settings.servers[0].interface, "eth0");
    assert_string_equal(endpoint_format(&settings.servers[2].endpoint).text, "10.0.0.3:53");
    assert_int_equal(settings.ndots, 15);
    assert_int_equal(settings.timeout_usec, 1000000);
    assert_candidates(&settings, "x.y", "x.y.a.test x.y.b.test x.y");
    assert_candidates(&settings, "x.y.", "x.y");
    settings.ndots = 1;
    assert_candidates(&settings, "x.y", "x.y x.y.a.test x.y.b.test");
}

UNIT_TEST(net_resolv_conf_has_a_limit_on_search_domains)
{
    AUTO(resolver_settings_free) struct resolver_settings settings = {0};
    AUTO_BUFFER struct buffer text = {0};
    for (int i = 0; i <= SEARCH_DOMAINS_MAX; i++)
        buffer_printf(&text, "%s d%d", i ? "" : "search", i);
    assert_int_equal(resolver_settings_parse(text.data, &settings), -E2BIG);
}

UNIT_TEST(net_hosts_gives_every_address_of_a_name)
{
    struct address_list found = {0};
    hosts_find_addresses(hosts, "db", &found);
    assert_int_equal(found.count, 2);
    assert_string_equal(address_format(&found.items[1]).text, "::2");
    AUTO_FREE char *name = hosts_find_name(hosts, &found.items[0]);
    assert_string_equal(name, "main");
    VEC_FREE(&found);
}

static void decode_line(const char *text, int family, struct socket_table *table)
{
    const struct socket_source source = {SOCKET_BIT(SOCKET_TCP), family, 0, NULL};
    const struct socket_query query = {.kinds = ALL_SOCKETS, .states = ALL_SOCKET_STATES};
    AUTO_FREE char *line = xstrdup(text);
    proc_net_decode(line, &(struct socket_reading){&source, &query, table, 0});
}

UNIT_TEST(net_proc_lines_give_sockets)
{
    AUTO(socket_table_free) struct socket_table table = {0};
    decode_line("  sl  local_address rem_address   st", AF_INET, &table);
    decode_line(tcp_line, AF_INET, &table);
    decode_line(unix_line, AF_UNIX, &table);
    assert_int_equal(table.count, 2);
    const struct socket_entry *tcp = &table.items[0], *local = &table.items[1];
    assert_string_equal(endpoint_format(&tcp->peer).text, "11.0.0.11:50000");
    assert_true(tcp->state == SOCKET_ESTABLISHED && tcp->send_queue == 5 &&
                tcp->receive_queue == 6);
    assert_true(tcp->timer_msec == 1000 && tcp->uid == 1000 && tcp->inode == 4242);
    assert_true(local->kind == SOCKET_UNIX_SEQPACKET && local->state == SOCKET_LISTEN);
    assert_string_equal(socket_path(&table, local), "/a b");
}

UNIT_TEST(net_endpoints_survive_a_round_trip)
{
    uint64_t seed = 63;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        uint64_t bytes[] = {random_next(&seed), random_next(&seed) >> random_below(&seed, 64)};
        struct endpoint endpoint = {address_of(round % 2 ? AF_INET : AF_INET6, bytes),
                                    random_below(&seed, 65536)};
        struct host_and_port parts;
        struct ip_address address;
        assert_int_equal(host_and_port_parse(endpoint_format(&endpoint).text, &parts), 0);
        assert_int_equal(address_parse(parts.host, &address), 0);
        assert_memory_equal(&address, &endpoint.address, sizeof(address));
        assert_int_equal(parts.port, endpoint.port);
    }
}

static char *damaged(uint64_t *seed, const char *sample, struct buffer *text)
{
    random_damage(seed, sample, text);
    buffer_reserve(text, 0)[0] = '\0';
    return text->data;
}

UNIT_TEST(net_parsers_survive_damage)
{
    static const int families[] = {AF_INET, AF_INET6, AF_UNIX, AF_PACKET, AF_NETLINK};
    uint64_t seed = 64;
    AUTO_BUFFER struct buffer text = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        AUTO(net_counters_free) struct net_counters counters = {0};
        net_counters_parse_table(damaged(&seed, snmp, &text), &counters);
        net_counters_parse_list(damaged(&seed, snmp, &text), &counters);
        net_counters_parse_sockstat(damaged(&seed, sockstat, &text), &counters);
        AUTO(port_names_free) struct port_names names = {0};
        port_names_parse(damaged(&seed, services, &text), &names);

        AUTO(resolver_settings_free) struct resolver_settings settings = {0};
        resolver_settings_parse(damaged(&seed, resolv_conf, &text), &settings);
        assert_in_range(settings.server_count, 1, NAME_SERVERS_MAX);
        assert_true(settings.attempts > 0 && settings.timeout_usec > 0);
        struct address_list found = {0};
        hosts_find_addresses(damaged(&seed, hosts, &text), "db", &found);
        VEC_FREE(&found);

        AUTO(socket_table_free) struct socket_table table = {0};
        decode_line(damaged(&seed, round % 2 ? tcp_line : unix_line, &text),
                    families[round % ARRAY_LENGTH(families)], &table);
        VEC_FOREACH (entry, &table)
            assert_in_range(entry->state, 0, SOCKET_STATE_COUNT - 1);

        struct ip_prefix prefix;
        if (prefix_parse(damaged(&seed, round % 2 ? "10.1/16" : "[fe80::1]/64", &text), &prefix) ==
            0)
            assert_true(prefix_contains(&prefix, &prefix.address));
        host_and_port_parse(damaged(&seed, "[::1]:80", &text), &(struct host_and_port){0});
    }
}
