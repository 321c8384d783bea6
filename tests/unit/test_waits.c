#include "unit.h"

#include <asm/unistd.h>
#include <linux/futex.h>

#include "base/alloc.h"
#include "collect/proc/wait_objects.h"
#include "kernel/file_locks.h"
#include "trace/dump/lock_waits.h"

static const char LOCKS[] = "1: POSIX  ADVISORY  WRITE 10 fe:00:77 0 9\n"
                            "1: -> OFDLCK ADVISORY  WRITE -1 fe:00:77 0 9\n"
                            "2: POSIX  ADVISORY  READ 11 fe:00:77 10 EOF\n"
                            "2: -> POSIX  ADVISORY  WRITE 20 fe:00:77 10 EOF\n"
                            "2:  -> POSIX  ADVISORY  WRITE 21 fe:00:77 10 EOF\n"
                            "3: FLOCK  ADVISORY  WRITE 12 00:2a:78 0 EOF\n";

static pid_t blocker_of(pid_t waiter, uint64_t inode)
{
    AUTO_FREE char *text = xstrdup(LOCKS);
    struct file_lock lock;
    return file_lock_find_blocker(text, waiter, inode, &lock) ? lock.pid : -1;
}

UNIT_TEST(a_waiter_is_blocked_by_the_lock_that_it_is_listed_under)
{
    assert_int_equal(blocker_of(20, 77), 11);
    assert_int_equal(blocker_of(21, 77), 11);
    assert_int_equal(blocker_of(22, 77), 10);
    assert_int_equal(blocker_of(20, 78), -1);
}

static pid_t owner_in(int operation, uint32_t expected, const uint32_t words[static 5])
{
    struct wait_object wait = {0};
    wait_judge_futex((uint64_t[]){0, (uint64_t)operation, expected}, words, &wait);
    return wait.owner;
}

UNIT_TEST(only_a_futex_that_looks_like_a_held_mutex_has_an_owner)
{
    const uint32_t plain[] = {2, 0, 41, 1, 0}, robust[] = {FUTEX_WAITERS | 41, 1, 41, 1, 16 | 128};
    const uint32_t arena[] = {2, 0, 1, 0, 0}, stream[] = {2, 1, 0x4a5ff6c0, 0x7f12, 0};
    assert_int_equal(owner_in(FUTEX_WAIT_PRIVATE, 2, plain), 41);
    assert_int_equal(owner_in(FUTEX_WAIT, FUTEX_WAITERS | 41, robust), 41);
    assert_int_equal(owner_in(FUTEX_WAIT_BITSET_PRIVATE, 2, plain), 0);
    assert_int_equal(owner_in(FUTEX_WAIT_PRIVATE, 2, arena), 0);
    assert_int_equal(owner_in(FUTEX_WAIT_PRIVATE, 2, stream), 0);
}

UNIT_TEST(a_mutex_of_musl_is_told_from_its_semaphores_and_read_write_locks)
{
    const uint32_t values[] = {FUTEX_WAITERS | EBUSY, FUTEX_WAITERS | 41, FUTEX_WAITERS,
                               UINT32_MAX};
    for (size_t i = 0; i < ARRAY_LENGTH(values); i++) {
        struct wait_object wait = {.kind = WAIT_FUTEX};
        wait_judge_futex((uint64_t[CALL_ARGUMENTS]){0x1000, FUTEX_WAIT_PRIVATE, values[i]},
                         (uint32_t[5]){values[i], 1}, &wait);
        assert_int_equal(wait.kind, i < 2 ? WAIT_MUTEX : WAIT_FUTEX);
        assert_int_equal(wait.owner, 0);
    }
}

UNIT_TEST(a_line_of_python_names_the_lock_that_it_takes)
{
    static const char *const cases[][2] = {
        {"    with self._lock:", "self._lock"},
        {"\twith a, b:", "a"},
        {"ok = locks[i].acquire()", "locks[i]"},
        {"with open(path) as file:", ""},
        {"job = jobs.get()", ""},
        {"self.semaphore.acquire()", ""},
        {"with self.event_lock:", "self.event_lock"},
        {"with ", ""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        assert_string_equal(python_line_lock(cases[i][0]).text, cases[i][1]);
}

UNIT_TEST(damaged_locks_calls_and_lines_give_only_what_they_hold)
{
    uint64_t seed = 20, arguments[CALL_ARGUMENTS];
    AUTO_FREE char *call = xasprintf("%d 0x3 0x2 0x0 0x0 0x0 0xff 0x7ffc 0x7f00\n", __NR_flock);
    assert_string_equal(wait_parse_call(call, arguments), "flock");
    assert_int_equal(arguments[5], 255);
    assert_null(wait_parse_call("-1 0x7ffc 0x7f00\n", arguments));
    AUTO_BUFFER struct buffer text = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        struct file_lock lock;
        random_damage(&seed, LOCKS, &text);
        if (file_lock_find_blocker(text.data, 20, 77, &lock))
            assert_true(lock.inode == 77 && !lock.is_waiting && lock.pid >= 0);
        random_damage(&seed, call, &text);
        wait_parse_call(buffer_text(&text), arguments);
        random_damage(&seed, "with self.lock: key.acquire(\"secret\")", &text);
        struct short_text name = python_line_lock(buffer_text(&text));
        assert_non_null(strstr(buffer_text(&text), name.text));
        assert_null(strpbrk(name.text, "\"' "));
    }
}
