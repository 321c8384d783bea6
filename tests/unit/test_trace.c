#include "unit.h"

#include "trace/probes/neighbors/neighbors.h"

enum {
    WINDOW_USEC = 1000000
};

static void assert_path(const struct cgroup_record *record, uint64_t mount_id, const char *root,
                        const char *expected)
{
    AUTO_FREE char *path = cgroup_record_path(record, mount_id, root);
    assert_string_equal(path ?: "none", expected);
}

UNIT_TEST(trace_paths_are_relative_to_the_mount)
{
    struct cgroup_record record = {.levels = 2, .ids = {1, 20, 30}, .names = {"", "node", "pod"}};
    assert_path(&record, 1, "/", "/node/pod");
    assert_path(&record, 20, "/", "/pod");
    assert_path(&record, 20, "/node", "/node/pod");
    assert_path(&record, 30, "/", "/");
    assert_path(&record, 21, "/", "none");
    record.ids[0] = 0;
    assert_path(&record, 20, "/", "none");
}

static const char *cpu_culprit(uint64_t quota, uint64_t own, uint64_t other, uint64_t bound)
{
    struct cpu_cause causes[] = {
        {.kind = CAUSE_OWN_QUOTA, .name = "/q", .usec = quota, .bound_usec = bound},
        {.kind = CAUSE_OWN_TASKS, .name = "me", .usec = own},
        {.kind = CAUSE_CONTAINER, .name = "hog", .usec = other}};
    struct neighborhood around = {.waited_usec = quota + own + other,
                                  .cpu = {.items = causes, .count = 3}};
    const struct cpu_cause *culprit = neighborhood_cpu_culprit(&around, WINDOW_USEC);
    return culprit ? culprit->name : "none";
}

UNIT_TEST(trace_blames_a_neighbor_only_for_a_delay_that_matters)
{
    assert_string_equal(cpu_culprit(0, 0, 50000, 0), "hog");
    assert_string_equal(cpu_culprit(0, 0, 49999, 0), "none");
    assert_string_equal(cpu_culprit(0, 900000, 100000, 0), "none");
    assert_string_equal(cpu_culprit(500000, 0, 400000, 0), "none");
    assert_string_equal(cpu_culprit(300000, 0, 400000, 0), "hog");
}

UNIT_TEST(trace_blames_no_neighbor_while_the_quota_binds)
{
    assert_string_equal(cpu_culprit(300000, 0, 400000, 749999), "hog");
    assert_string_equal(cpu_culprit(300000, 0, 400000, 750000), "none");
}

static bool blames_for_io(struct io_cause other, struct io_cause own)
{
    other.kind = CAUSE_CONTAINER;
    own.kind = CAUSE_OWN_TASKS;
    struct neighborhood around = {.io = {.items = (struct io_cause[]){other, own}, .count = 2}};
    return neighborhood_io_culprit(&around, WINDOW_USEC);
}

UNIT_TEST(trace_does_not_take_a_disk_victim_for_the_hog)
{
    struct io_cause hog = {.requests = 5000, .bytes = GIB, .usec = 900000};
    struct io_cause victim = {.requests = 100, .bytes = MIB, .usec = 950000};
    assert_true(blames_for_io(hog, victim));
    assert_false(blames_for_io(victim, hog));
    assert_false(blames_for_io(hog, hog));
    victim.usec = 100;
    assert_false(blames_for_io(hog, victim));
}
