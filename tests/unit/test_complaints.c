#include "unit.h"

#include <errno.h>
#include <string.h>

#include "trace/probes/failures/complaints.h"

UNIT_TEST(a_complaint_names_the_file_as_a_whole_word)
{
    assert_true(line_complains_of("cannot open '/etc/app.yml'.", "/etc/app.yml"));
    assert_true(line_complains_of("sh: 1: git: not found", "/usr/bin/git"));
    assert_false(line_complains_of("loaded /etc/app.yml", "/etc/app.yml"));
    assert_false(line_complains_of("cannot open /etc/app.yml.bak", "/etc/app.yml"));
    assert_false(line_complains_of("error: digit expected", "/usr/bin/git"));
    assert_false(line_complains_of("cannot open /data/x", "/data"));
}

UNIT_TEST(an_error_is_known_by_its_words_or_its_symbol)
{
    assert_true(line_names_error("open x: permission denied", EACCES));
    assert_true(line_names_error("Error: EROFS, open", EROFS));
    assert_false(line_names_error("open x: permission denied", EPERM));
}

UNIT_TEST(a_logged_request_is_told_from_a_complaint)
{
    const char *line = "open() \"/www/a.ico\" failed, request: \"GET /a.ico?v=2 HTTP/1.1\"";
    assert_true(line_quotes_request(line, "/www/a.ico"));
    assert_false(line_quotes_request(line, "/templates/page.html"));
    assert_false(line_is_plain_complaint("cannot open /another/file"));
    assert_true(line_is_plain_complaint("waiting for credentials"));
}

UNIT_TEST(no_line_complains_of_a_file_that_it_does_not_name)
{
    uint64_t seed = 20;
    AUTO_BUFFER struct buffer line = {0};
    AUTO_BUFFER struct buffer path = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        random_damage(&seed, "error: a.b failed, \"GET /a/b.a HTTP/1.1\"", &line);
        random_text(&seed, "ab./", 5, &path);
        const char *text = buffer_text(&line), *name = buffer_text(&path);
        if (line_complains_of(text, name) || line_quotes_request(text, name))
            assert_non_null(strstr(text, basename(name)));
    }
}
