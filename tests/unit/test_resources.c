#include "unit.h"

#include <math.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "kernel/net/traffic.h"
#include "kernel/resources/cpu.h"
#include "kernel/resources/io.h"
#include "output/prometheus.h"
#include "sample/figures.h"
#include "sample/sources.h"
#include "sample/window.h"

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

#define PARSE(type, version, file, text)                                                           \
    ({                                                                                             \
        struct type parsed_ = {0};                                                                 \
        sources_parse(type##_fields(), ~0U, version, file, text, &parsed_);                        \
        parsed_;                                                                                   \
    })

UNIT_TEST(throttled_share_comes_from_periods_and_time_has_one_unit)
{
    struct cpu_level v1 = PARSE(cpu_level, 1, "cpu.stat", CPU_STAT_V1);
    assert_figure(v1.throttled_usec, 3000000);
    assert_true(cpu_throttled_pct(&v1) == 40);
    assert_unknown(v1.bursts);
    assert_unknown(PARSE(cpu_level, 2, "cpu.stat", CPU_STAT_V1).throttled_usec);
    struct cpu_level moved = {0};
    fields_subtract(cpu_level_fields(), &v1, &v1, &moved);
    assert_figure(moved.periods, 0);
    assert_true(isnan(cpu_throttled_pct(&moved)));
    assert_figure(PARSE(cpu_level, 1, "cpu.stat", "nr_bursts 2\nburst_time 5000\n").burst_usec, 5);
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

UNIT_TEST(kills_and_group_kills_stay_apart)
{
    struct memory_events events =
        PARSE(memory_events, 2, "memory.events", "oom 1\noom_kill 5\noom_group_kill 1\n");
    assert_figure(events.oom_kills, 5);
    assert_figure(events.oom_group_kills, 1);
    events = PARSE(memory_events, 1, "memory.oom_control", "oom_kill_disable 1\nunder_oom 0\n");
    assert_unknown(events.oom_kills);
    assert_unknown(events.oom_group_kills);
    assert_figure(events.oom_killer_is_off, 1);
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
    const struct io_device *upper = io_devices_find(&devices, makedev(253, 0));
    assert_ptr_equal(io_device_above(&devices, io_devices_find(&devices, makedev(8, 0)), &known),
                     upper);
    assert_null(io_device_above(&devices, upper, &known));

    static char name[] = "vg-data";
    struct device_sample layers[] = {{.write_bytes = figure_of(200)},
                                     {.write_bytes = figure_of(200), .beneath = name}};
    struct io_sample io = {.devices = {.items = layers, .count = 2}};
    assert_figure(io_total(&io, IO_WRITE_BYTES), 200);
}

UNIT_TEST(stall_over_a_window_comes_from_the_totals)
{
    AUTO(window_free) struct window window = {0};
    window_advance(&window, &(struct sample){.monotonic_usec = figure_of(5),
                                             .pressure.io_some_usec = figure_of(0)});
    assert_false(window_has_length(&window));
    window_advance(
        &window, &(struct sample){.monotonic_usec = figure_of(1000005),
                                  .pressure = PARSE(pressure_sample, 2, "io.pressure", PRESSURE)});
    assert_real(window_stall_pct(&window, window.moved.pressure.io_some_usec), 86);
    assert_unknown(window.after.pressure.io_full_usec);
    assert_unknown(window.after.pressure.cpu_some_usec);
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
        struct cpu_level level = PARSE(cpu_level, 1, "cpu.stat", buffer_text(&text));
        double share = cpu_throttled_pct(&level);
        assert_true(isnan(share) || share >= 0);

        random_damage(&seed, MEMORY_STAT_V2, &text);
        assert_int_equal(
            PARSE(memory_sample, 2, "memory.stat", buffer_text(&text)).anon_bytes.value,
            figure_find(buffer_text(&text), "anon").value);

        random_damage(&seed, IO_STAT, &text);
        AUTO(io_devices_free) struct io_devices devices = {0};
        io_stat_parse(buffer_text(&text), &devices);
        for (size_t i = 1; i < devices.count; i++)
            assert_true(devices.items[i - 1].number < devices.items[i].number);

        random_damage(&seed, PRESSURE, &text);
        struct figure stalled =
            PARSE(pressure_sample, 2, "io.pressure", buffer_text(&text)).io_some_usec;
        assert_true(!figure_is_known(stalled) || strstr(buffer_text(&text), "total="));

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
