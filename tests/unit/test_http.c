#include "applets/net/curl/url.h"
#include "applets/proc/lsof/internet.h"
#include "applets/proc/pmap/regions.h"
#include "base/http.h"
#include "base/text.h"
#include "unit.h"

static const char REPLY[] =
    "HTTP/1.1 100 Continue\r\nEarly: 1\r\n\r\n"
    "HTTP/1.1 200 OK\r\nEmpty:\r\nApi-Version: 1.52\r\nTransfer-Encoding: chunked\r\n\r\n"
    "3\r\nabc\r\n2\r\nde\r\n0\r\nLate: 1\r\n\r\nsurplus";

static void keep_body(void *body, const char *bytes, size_t length)
{
    buffer_add(body, bytes, length);
}

static int read_in_pieces(struct http_reply *reply, const char *text, size_t length, size_t piece)
{
    int result = 0;
    for (size_t at = 0; at < length && result == 0; at += piece)
        result = http_reply_add(reply, text + at, MIN(piece, length - at));
    return result ?: http_reply_end(reply);
}

UNIT_TEST(a_reply_reads_the_same_in_pieces_of_any_size)
{
    for (size_t piece = 1; piece <= strlen(REPLY); piece++) {
        AUTO_BUFFER struct buffer body = {0};
        AUTO(http_reply_free) struct http_reply reply = {.on_body = keep_body, .context = &body};
        assert_int_equal(read_in_pieces(&reply, REPLY, strlen(REPLY), piece), 0);
        assert_int_equal(reply.status, 200);
        assert_string_equal(buffer_text(&body), "abcde");
        assert_string_equal(http_reply_header(&reply, "api-version"), "1.52");
        assert_string_equal(http_reply_header(&reply, "Empty"), "");
        assert_null(http_reply_header(&reply, "Early"));
        assert_null(http_reply_header(&reply, "Late"));
        assert_true(text_after(reply.head.data, "HTTP/1.1 200") &&
                    text_ends_with(reply.head.data, "chunked\r\n\r\n"));
    }
}

UNIT_TEST(a_reply_that_is_cut_short_is_never_complete)
{
    for (size_t length = 0; length < strlen(REPLY) - strlen("\r\nsurplus"); length++) {
        AUTO(http_reply_free) struct http_reply reply = {0};
        assert_int_equal(read_in_pieces(&reply, REPLY, length, 64), -EBADMSG);
    }
}

UNIT_TEST(a_location_is_resolved_against_the_url)
{
    static const char *const cases[][2] = {
        {"g", "https://a:8/b/c/g"},
        {"../g/.", "https://a:8/b/g/"},
        {"../../../g", "https://a:8/g"},
        {"?y", "https://a:8/b/c/d?y"},
        {"#s", "https://a:8/b/c/d?q/r"},
        {"//h:443", "https://h/"},
        {"/x y", "https://a:8/x%20y"},
        {"HTTP://[::1]:80?z", "http://[::1]/?z"},
        {"/?to=http://h", "https://a:8/?to=http://h"},
        {"//my_db/", "https://my_db/"},
    };
    AUTO(url_free) struct url base = {0};
    assert_int_equal(url_parse("https://u:p%40@a:8/b/c/d?q/r#f", &base), 0);
    assert_string_equal(base.credentials, "u:p@");
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_FREE char *joined = url_join(&base, cases[i][0]);
        AUTO(url_free) struct url next = {0};
        assert_int_equal(url_parse(joined, &next), 0);
        AUTO_FREE char *text = url_format(&next);
        assert_string_equal(text, cases[i][1]);
    }
}

UNIT_TEST(damaged_replies_urls_maps_and_addresses_stay_within_bounds)
{
    uint64_t seed = 4;
    AUTO_BUFFER struct buffer text = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        AUTO_BUFFER struct buffer body = {0};
        AUTO(http_reply_free) struct http_reply reply = {.on_body = keep_body, .context = &body};
        random_damage(&seed, REPLY, &text);
        if (read_in_pieces(&reply, buffer_text(&text), text.length, 7) == 0)
            assert_true(reply.status >= 100 && body.length < text.length);
        http_reply_header(&reply, "Missing");

        AUTO(url_free) struct url url = {0};
        random_damage(&seed, "https://u:p%40@[fe80::1%25eth0]:8/b/../c?q#f", &text);
        if (url_parse(buffer_text(&text), &url) == 0)
            assert_true(url.path[0] == '/' && !strpbrk(url.path, " \r\n") &&
                        !strpbrk(url.authority, " \r\n/@"));

        AUTO(region_list_free) struct region_list regions = {0};
        random_damage(&seed,
                      "00400000-00401000 r--p 00000000 fd:01 12   /a b\nRss:   4 kB\n7000-9000 "
                      "rw-s 0 00:00 0 \n",
                      &text);
        buffer_reserve(&text, 0)[0] = '\0';
        regions_parse(text.data, &regions);
        VEC_FOREACH (region, &regions)
            assert_true(region->start <= region->end && region->name <= text.data + text.length);

        struct internet_selection selection = {0};
        random_damage(&seed, "6TCP@[::1]:80,90-99", &text);
        if (internet_add_address(&selection, &(struct port_names){0}, buffer_text(&text)) == 0)
            assert_true(selection.count > 0 &&
                        selection.items[0].ports.low <= selection.items[0].ports.high);
        VEC_FREE(&selection);
    }
}
