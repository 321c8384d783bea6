#include "base/file.h"
#include "container/enter/credentials.h"
#include "unit.h"

#define STATUS                                                                                     \
    "Umask:\t0027\nUid:\t100005\t100005\t100005\t100005\nGid:\t100006\t100006\t100006\t100006\n"   \
    "Groups:\t20 100007 \nCapInh:\t0000000000000000\nCapPrm:\t0000000000000400\n"                  \
    "CapEff:\t0000000000000400\nCapBnd:\t000001ffffffffff\nCapAmb:\t0000000000000000\n"            \
    "Seccomp:\t2\n"
#define MAP "         0       1000          1\n         1     100001      65535\n"

UNIT_TEST(credentials_are_read_and_translated)
{
    struct credentials found;
    assert_int_equal(credentials_parse(STATUS, &found), 0);
    assert_int_equal(found.permitted, 0x400);
    assert_int_equal(found.umask, 027);
    assert_true(found.has_seccomp_filter);
    assert_int_equal(credentials_translate(&found, MAP, MAP), 0);
    assert_int_equal(found.uid, 5);
    assert_int_equal(found.effective_gid, 6);
    assert_int_equal(found.group_count, 1);
    assert_int_equal(found.groups[0], 7);
    assert_int_equal(credentials_translate(&found, MAP, MAP), -ERANGE);
}

UNIT_TEST(credentials_hold_as_many_groups_as_the_kernel_allows)
{
    AUTO_BUFFER struct buffer status = {0};
    buffer_add_text(&status, "Groups:\t");
    for (long i = 0; i < sysconf(_SC_NGROUPS_MAX); i++)
        buffer_printf(&status, "%ld ", 4000000000 + i);
    buffer_add_text(&status, "\n" STATUS);
    assert_true(status.length < SMALL_FILE_MAX);
    struct credentials found;
    assert_int_equal(credentials_parse(status.data, &found), 0);
    assert_int_equal(found.group_count, sysconf(_SC_NGROUPS_MAX));
}

UNIT_TEST(credentials_labels_are_asked_for_in_each_modules_form)
{
    struct credentials found = {0};
    credentials_choose_label(&found, "docker-default (enforce)\n", "unconfined\n");
    assert_string_equal(found.label_request, "exec docker-default");
    credentials_choose_label(&found, "system_u:system_r:container_t:s0:c1,c2",
                             "unconfined_u:r:t:s0");
    assert_string_equal(found.label_request, "system_u:system_r:container_t:s0:c1,c2");
    credentials_choose_label(&found, "unconfined\n", "unconfined\n");
    assert_string_equal(found.label_request, "");
}

UNIT_TEST(credentials_survive_damage)
{
    uint64_t seed = 1;
    int parsed = 0;
    AUTO_BUFFER struct buffer status = {0};
    AUTO_BUFFER struct buffer map = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        struct credentials found = {0};
        random_damage(&seed, STATUS, &status);
        random_damage(&seed, MAP, &map);
        if (credentials_parse(buffer_text(&status), &found) < 0)
            continue;
        /* To setresuid(), -1 means to stay root. */
        assert_true(found.uid != (uid_t)-1 && found.effective_uid != (uid_t)-1);
        size_t groups = found.group_count;
        credentials_translate(&found, buffer_text(&map), buffer_text(&map));
        assert_true(found.group_count <= groups);
        parsed++;
    }
    assert_true(parsed > 0);
}
