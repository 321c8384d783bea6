/* tests/stacks-go.bats has the real pprof read a profile. This adds hostile texts. */
#include <zlib.h>

#include "base/intern.h"
#include "base/protobuf.h"
#include "output/escape.h"
#include "output/pprof.h"
#include "unit.h"

enum {
    FIELD_SAMPLE = 2,
    FIELD_LOCATION = 4,
    FIELD_STRING = 6,
    PLAIN_MAX_BYTES = 4096,
};

static struct wire unzip(const struct buffer *gzipped, char plain[PLAIN_MAX_BYTES])
{
    z_stream stream = {.next_in = (Bytef *)gzipped->data,
                       .avail_in = gzipped->length,
                       .next_out = (Bytef *)plain,
                       .avail_out = PLAIN_MAX_BYTES};
    assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
    assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
    inflateEnd(&stream);
    return (struct wire){plain, plain + stream.total_out};
}

UNIT_TEST(pprof_escapes_every_text_and_gives_an_inlined_call_its_callers_location)
{
    uint64_t seed = 6;
    AUTO_BUFFER struct buffer hostile = {0};
    for (int round = 0; round < 100; round++) {
        random_text(&seed, NULL, 200, &hostile);
        buffer_add_char(&hostile, '\033');
        const char *text = hostile.data;
        const struct pprof_frame frames[] = {{text, text, .line = 3, .is_inlined = true},
                                             {"main", text, text, text, .address = 16}};
        struct pprof *profile = pprof_begin(round % 3, 1000, 1, 1);
        pprof_add(profile, frames, 2, &(struct pprof_label){text, text}, 1, 5);
        pprof_add(profile, frames, 2, NULL, 0, 7);
        AUTO_BUFFER struct buffer gzipped = {0};
        assert_int_equal(pprof_finish(profile, &gzipped), 0);

        char plain[PLAIN_MAX_BYTES];
        struct wire message = unzip(&gzipped, plain);
        AUTO(intern_free) struct intern_pool strings = {0};
        size_t samples = 0, locations = 0;
        for (struct wire_field field; wire_take_field(&message, &field);) {
            samples += field.number == FIELD_SAMPLE;
            locations += field.number == FIELD_LOCATION;
            if (field.number == FIELD_STRING)
                intern(&strings, field.bytes.at, wire_length(field.bytes));
        }
        assert_int_equal(wire_length(message), 0);
        assert_int_equal(samples, 2);
        assert_int_equal(locations, 1);
        AUTO_BUFFER struct buffer safe = {0};
        escape_text(&safe, hostile.data, hostile.length);
        assert_int_equal(intern_find(&strings, "", 0), 0);
        assert_true(intern_find(&strings, safe.data, safe.length) > 0);
        assert_int_equal(intern_find(&strings, hostile.data, hostile.length), -1);
    }
}
