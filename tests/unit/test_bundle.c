#include "unit.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "diagnose/diagnosis.h"
#include "evidence/secrets.h"
#include "store/bundle.h"

static void assert_masked(const char *command, const char *expected)
{
    AUTO_FREE char *masked = mask_secrets(command);
    assert_string_equal(masked, expected);
}

UNIT_TEST(arguments_that_look_like_secrets_are_masked)
{
    assert_masked("/app --port 80 -v /etc/keys/a", "/app --port 80 -v /etc/keys/a");
    assert_masked("app --password two words -v", "app --password *** -v");
    assert_masked("app -Ddb.Token=abc def -v", "app -Ddb.Token=*** -v");
    assert_masked("env DB=abc app", "env DB=***");
    assert_masked("app postgres://me:abc@db/x", "app postgres://me:***");
    assert_masked("mysql -pabc -h db", "mysql -p*** -h db");
    assert_masked("curl -H Authorization: Bearer abc -s", "curl -H Authorization: *** -s");
    assert_masked("app --id=ghp_a1b2c3d4e5f6g7h8i9j0k", "app --id=***");
}

UNIT_TEST(a_password_never_survives_whatever_surrounds_it)
{
    uint64_t seed = 9;
    AUTO_BUFFER struct buffer noise = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        random_text(&seed, "-=: /@Akey1", 12, &noise);
        buffer_printf(&noise, " --password%chunter -x", round % 2 ? '=' : ' ');
        AUTO_FREE char *masked = mask_secrets(noise.data);
        assert_null(strstr(masked, "hunter"));
    }
}

UNIT_TEST(a_setting_that_was_opened_as_a_file_is_masked)
{
    static const char *const cases[][2] = {
        {"/run/secrets/db_password", "/run/secrets/db_password"},
        {"/app/postgres://me:hunter@db/x", "/app/postgres://***"},
        {"/app/-----BEGIN PRIVATE KEY-----\nhunter", "/app/-----BEGIN***"},
        {"/{\"key\": \"hunter\", \"url\": \"https://a\"}", "/{\"***"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_FREE char *masked = mask_secrets_in_path(cases[i][0]);
        assert_string_equal(masked, cases[i][1]);
    }
}

UNIT_TEST(a_next_command_is_safe_to_paste)
{
    AUTO_FREE char *command = next_command("a'; b", "mem");
    assert_string_equal(command, "cgdbg 'a'\\''; b' mem");
}

UNIT_TEST(a_damaged_bundle_is_refused_or_diagnosed)
{
    AUTO_CLOSE int folder = open_fixture("bundles");
    AUTO_BUFFER struct buffer good = {0};
    AUTO_BUFFER struct buffer damaged = {0};
    assert_int_equal(file_read(folder, "version-1.json", MIB, &good), 0);
    uint64_t seed = 10;
    int opened = 0;
    for (int round = 0; round < 200; round++) {
        random_damage(&seed, good.data, &damaged);
        AUTO(incident_free) struct incident incident = {0};
        AUTO(diagnosis_free) struct diagnosis diagnosis = {0};
        struct error err = {0};
        if (bundle_parse(buffer_text(&damaged), damaged.length, &incident, &err) < 0) {
            assert_int_equal(err.status, STATUS_CANNOT_MEASURE);
            continue;
        }
        opened++;
        diagnose(&incident, NULL, &diagnosis);
        for (size_t i = 1; i < diagnosis.findings.count; i++)
            assert_true(diagnosis.findings.items[i - 1].severity <=
                        diagnosis.findings.items[i].severity);
    }
    assert_true(opened > 0);
}
