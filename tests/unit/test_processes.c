#include "unit.h"

#include <math.h>

#include "applets/proc/treetop/limits.h"
#include "base/cleanup.h"

UNIT_TEST(any_comm_leaves_the_stat_fields_in_place)
{
    uint64_t seed = 20;
    int statuses = 0;
    AUTO_BUFFER struct buffer comm = {0};
    AUTO_BUFFER struct buffer line = {0};
    AUTO_BUFFER struct buffer damaged = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        random_text(&seed, "() \nR1\xff", 15, &comm);
        buffer_set_length(&line, 0);
        buffer_printf(&line, "42 (%s) S 7 42 42 0 -1 0 1 0 2 0 3 4 0 0 20 0 5 0 999 4096 1",
                      buffer_text(&comm));
        for (int field = 25; field <= 52; field++)
            buffer_add_text(&line, " 0");
        struct proc_stat stat;
        assert_int_equal(proc_stat_parse(line.data, &stat), 0);
        assert_string_equal(stat.comm, buffer_text(&comm));
        assert_int_equal(stat.ppid, 7);
        assert_int_equal(stat.start_ticks, 999);

        random_damage(&seed, line.data, &damaged);
        if (proc_stat_parse(buffer_text(&damaged), &stat) == 0)
            assert_true(strlen(stat.comm) < COMM_SIZE);
        struct proc_status status;
        random_damage(&seed, "Tgid:\t4\nUid:\t1 2 3 4\nGid:\t1 2 3 4\nNSpid:\t4 1\n", &damaged);
        if (proc_status_parse(buffer_text(&damaged), &status) < 0)
            continue;
        assert_in_range(status.pid_levels, 1, PID_LEVELS_MAX);
        statuses++;
    }
    assert_true(statuses > 0);
}

UNIT_TEST(any_tree_has_each_process_once_and_sums_that_add_up)
{
    uint64_t seed = 21;
    for (int round = 0; round < 200; round++) {
        AUTO_PROCESSES struct process_list list = {0};
        uint64_t pss = 0;
        for (pid_t pid = 1, count = (pid_t)random_below(&seed, 60); pid <= count; pid++) {
            struct process *process = VEC_ADD(&list);
            process->host_pid = process->pid = pid;
            /* Numbers wrap around, so a parent may have any; some of these form loops. */
            process->stat.ppid = (pid_t)random_below(&seed, (size_t)count + 2);
            process->stat.start_ticks = random_below(&seed, 3);
            process->pss_bytes = figure_of(random_below(&seed, 1000));
            pss += process->pss_bytes.value;
        }
        AUTO(process_tree_free) struct process_tree tree = {0};
        process_tree_build(&list, NULL, NULL, &tree);
        assert_int_equal(tree.count, list.count);
        assert_int_equal(tree.total.pss_bytes, pss);
        for (size_t i = 1; i < tree.count; i++)
            assert_true(tree.items[i].depth <= tree.items[i - 1].depth + 1);
    }
}

UNIT_TEST(a_schedule_gives_the_delay_of_the_last_step_reached)
{
    AUTO(schedule_free) struct schedule schedule = {0};
    assert_int_equal(schedule_parse("0:10,1.5:250,1m:2s", &schedule), 0);
    assert_int_equal(schedule_delay(&schedule, 1499999), 10000);
    assert_int_equal(schedule_delay(&schedule, 1500000), 250000);
    assert_int_equal(schedule_delay(&schedule, 61000000), 2000000);

    uint64_t seed = 22;
    int parsed = 0;
    AUTO_BUFFER struct buffer text = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        schedule_free(&schedule);
        random_damage(&seed, "0:10,1:50,10:250", &text);
        if (schedule_parse(buffer_text(&text), &schedule) < 0)
            continue;
        assert_true(schedule.count > 0);
        for (size_t i = 1; i < schedule.count; i++)
            assert_true(schedule.items[i - 1].from_usec < schedule.items[i].from_usec);
        parsed++;
    }
    assert_in_range(parsed, 1, PROPERTY_ROUNDS - 1);
}
