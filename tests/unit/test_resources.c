#include "unit.h"

#include <math.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "kernel/net/traffic.h"
#include "kernel/resources/cpu.h"
#include "kernel/resources/io.h"
#include "kernel/resources/memory.h"
#include "kernel/resources/pressure.h"
#include "output/prometheus.h"

static const char CPU_STAT_V1[] = "nr_periods 10\nnr_throttled 4\nthrottled_time 3000000000\n";
static const char MEMORY_STAT_V2[] = "anon 100\nfile 900\nshmem 600\ninactive_file 200\n"
                                     "active_file 100\nslab 5\nsock 0\nkernel 20\n";
static const char IO_STAT[] = "8:16 253:0 rbytes=100 wbytes=200 rios=1 wios=2\n"
                              "8:0 rbytes=100 wbytes=200 rios=1 wios=2 dbytes=0 dios=0\n"
                              "(unknown) rbytes=7 wbytes=0 rios=1 wios=0\n";
static const char PRESSURE[] = "some avg10=49.00 avg60=1.50 avg300=0.00 total=860000\n";
static const char NET_DEV[] = "Inter-|   Receive\n face |bytes\n"
                              "    lo: 900 9 0 0 0 0 0 0 900 9 0 0 0 0 0 0\n"
                              "  eth0:1000 10 0 1 0 0 0 0 2000 20 0 2 0 0 0 0\n";

UNIT_TEST(throttled_share_comes_from_periods_and_time_has_one_unit)
{
    struct cpu_throttling v1 = cpu_throttling_parse(1, CPU_STAT_V1);
    assert_figure(v1.throttled_usec, 3000000);
    assert_true(cpu_throttled_pct(v1) == 40);
    assert_unknown(v1.bursts);
    assert_unknown(cpu_throttling_parse(2, CPU_STAT_V1).throttled_usec);
    assert_true(isnan(cpu_throttled_pct(cpu_throttling_delta(v1, v1))));
    assert_figure(cpu_throttling_parse(1, "nr_bursts 2\nburst_time 5000\n").burst_usec, 5);
}

UNIT_TEST(cpu_max_may_have_extra_fields)
{
    assert_true(cpu_quota_cores(cpu_max_parse("50000 100000 0\n")) == 0.5);
    assert_true(isinf(cpu_quota_cores(cpu_max_parse("max 100000\n"))));
    assert_true(isnan(cpu_quota_cores(cpu_max_parse(""))));
}

UNIT_TEST(every_spelling_of_no_limit_is_unlimited)
{
    assert_unlimited(cgroup_parse_limit("9223372036854771712\n"));
    assert_unlimited(cgroup_parse_limit("9223372036854775807\n"));
    assert_unlimited(cgroup_parse_limit("18446744073709551615\n"));
    assert_unlimited(cgroup_parse_limit("-1\n"));
    assert_unlimited(cgroup_parse_limit("max\n"));
    assert_unknown(cgroup_parse_limit(""));
}

UNIT_TEST(headroom_pairs_each_limit_with_its_own_usage)
{
    struct tightest_limit tightest = NO_LIMIT;
    tightest_limit_add(&tightest, "/pod/app", figure_of(100), figure_of(10));
    tightest_limit_add(&tightest, "/pod", figure_of(200), figure_of(195));
    assert_figure(tightest.limit, 100);
    assert_figure(tightest.headroom, 5);
    assert_string_equal(tightest.headroom_at, "/pod");
}

UNIT_TEST(working_set_keeps_shmem_and_has_a_floor)
{
    struct memory_usage usage = {.current = figure_of(1020)};
    memory_stat_parse(2, MEMORY_STAT_V2, &usage);
    assert_figure(usage.working_set, 820);
    usage = (struct memory_usage){.current = figure_of(50)};
    memory_stat_parse(1, "inactive_file 1\ntotal_inactive_file 60\n", &usage);
    assert_figure(usage.working_set, 0);
}

UNIT_TEST(kills_and_group_kills_stay_apart)
{
    struct memory_events events = memory_events_parse("oom 1\noom_kill 5\noom_group_kill 1\n");
    assert_figure(events.oom_kill, 5);
    assert_figure(events.oom_group_kill, 1);
    events = memory_events_parse("oom_kill_disable 1\nunder_oom 0\n");
    assert_unknown(events.oom_kill);
    assert_unknown(events.oom_group_kill);
}

UNIT_TEST(stacked_devices_count_once_and_odd_lines_blank_nothing)
{
    AUTO(io_devices_free) struct io_devices devices = {0};
    io_stat_parse(IO_STAT, &devices);
    assert_figure(io_devices_find(&devices, makedev(253, 0))->counters[IO_WRITE_BYTES], 200);
    assert_figure(io_devices_find(&devices, 0)->counters[IO_READ_BYTES], 7);

    AUTO_CLOSE int root_fd = open_fixture("stacked-disks");
    AUTO(block_devices_free) struct block_devices known = {.root_fd = root_fd};
    assert_string_equal(block_device_name(&known, makedev(253, 0)), "vg-data");
    assert_string_equal(block_device_name(&known, makedev(8, 0)), "sda");
    assert_figure(io_total(NULL, &devices, IO_WRITE_BYTES, &known), 200);
}

UNIT_TEST(stall_over_a_window_comes_from_the_totals)
{
    struct pressure after = pressure_parse(PRESSURE);
    assert_true(stall_pct((struct stall){.total_usec = figure_of(0)}, after.some, 1000000) == 86);
    assert_unknown(after.full.total_usec);
}

UNIT_TEST(traffic_leaves_loopback_out)
{
    struct traffic traffic = traffic_parse(NET_DEV);
    assert_figure(traffic.received_bytes, 1000);
    assert_figure(traffic.sent_packets, 20);
    assert_figure(traffic.drops, 3);
    assert_unknown(traffic_parse("").sent_bytes);
}

UNIT_TEST(resource_parsers_take_damaged_files)
{
    uint64_t seed = 3;
    AUTO_BUFFER struct buffer text = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        random_damage(&seed, CPU_STAT_V1, &text);
        double share = cpu_throttled_pct(cpu_throttling_parse(1, buffer_text(&text)));
        assert_true(isnan(share) || share >= 0);

        random_damage(&seed, MEMORY_STAT_V2, &text);
        struct memory_usage usage = {.current = figure_of(1020)};
        memory_stat_parse(2, buffer_text(&text), &usage);
        assert_true(usage.working_set.value <= 1020);

        random_damage(&seed, IO_STAT, &text);
        AUTO(io_devices_free) struct io_devices devices = {0};
        io_stat_parse(buffer_text(&text), &devices);
        for (size_t i = 1; i < devices.count; i++)
            assert_true(devices.items[i - 1].number < devices.items[i].number);

        random_damage(&seed, PRESSURE, &text);
        assert_false(pressure_parse(buffer_text(&text)).some.avg10 < 0);

        random_damage(&seed, NET_DEV, &text);
        struct traffic traffic = traffic_parse(buffer_text(&text));
        assert_int_equal(traffic.sent_bytes.state, traffic.received_bytes.state);
    }
}

UNIT_TEST(a_metric_label_cannot_break_out_of_its_quotes)
{
    AUTO_BUFFER struct buffer labels = {0};
    metric_label(&labels, "container", "a\"b\n\\");
    assert_string_equal(labels.data, "container=\"a\\\"b\\\\n\\\\\"");
}
