#include "unit.h"

#include "base/alloc.h"
#include "base/text.h"
#include "staged_recording.h"
#include "store/frame_reader.h"

static bool wants_all(const void *context, const struct recorded_name *name)
{
    (void)context, (void)name;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the structs. */
static void scramble(uint64_t *seed, const struct field *fields, void *object, bool reshapes)
{
    for (const struct field *field = fields; field->key; field++) {
        if (field_is_figure(field) && random_below(seed, 3) == 0) {
            enum figure_state state = random_below(seed, 3);
            uint64_t value = random_next(seed) >> random_below(seed, 64);
            *field_figure(object, field) =
                (struct figure){state, state == FIGURE_KNOWN ? value : 0};
        } else if (field->kind == FIELD_LIST) {
            struct any_list list = field_list(object, field);
            if (reshapes && list.count == 0)
                list = field_make_list(object, field, random_below(seed, 3));
            for (size_t i = 0; i < list.count; i++)
                scramble(seed, field->members(), list.items + i * field->item_size, reshapes);
        } else if (field->members) {
            scramble(seed, field->members(), field_in(object, field), reshapes);
        } else if (!field_is_figure(field) && reshapes) {
            AUTO_BUFFER struct buffer text = {0};
            random_text(seed, NULL, 12, &text);
            string_replace(field_text(object, field),
                           random_below(seed, 4) ? buffer_text(&text) : NULL);
        }
    }
}

static void assert_same_run(const struct recorded *a, const struct recorded *b)
{
    AUTO(flat_free) struct flat_object first = {0};
    AUTO(flat_free) struct flat_object second = {0};
    flat_take(&first, recorded_fields(), a);
    flat_take(&second, recorded_fields(), b);
    assert_true(flat_has_same_shape(&first, &second));
    for (size_t i = 0; i < first.count; i++) {
        assert_int_equal(first.items[i].state, second.items[i].state);
        assert_int_equal(first.items[i].value, second.items[i].value);
    }
}

UNIT_TEST(any_run_reads_back_as_it_was_written_whole_or_as_changes)
{
    uint64_t seed = 21;
    struct recorded run = {0};
    AUTO(frame_writer_free) struct frame_writer writer = {0};
    AUTO(written_run_free) struct written_run written = {0};
    AUTO(frame_reader_free) struct frame_reader reader = {.wants = wants_all};
    for (int round = 0; round < PROPERTY_ROUNDS / 4; round++) {
        scramble(&seed, recorded_fields(), &run, random_below(&seed, 5) == 0);
        frame_begin(&writer, (struct frame_head){.time_usec = figure_of(1 + round),
                                                 .interval_usec = figure_of(1),
                                                 .boot_id = round % 12 ? NULL : (char *)"b"});
        frame_add_run(&writer, &written, &(struct recorded_name){.name = (char *)"api"}, &run);
        AUTO_BUFFER struct buffer bytes = {0};
        assert_int_equal(frame_end(&writer, &bytes), 0);
        assert_true(
            frame_read_next(&reader, &(struct wire){bytes.data, bytes.data + bytes.length}));
        assert_int_equal(reader.runs.count, 1);
        assert_same_run(&reader.runs.items[0]->run, &run);
    }
    fields_free(recorded_fields(), &run);
}

enum {
    ROUNDS = 40
};

/* Returns a bit for each round that can be read, and requires that its figures are right. */
static uint64_t readable_rounds(const char *bytes, size_t length)
{
    AUTO(frame_reader_free) struct frame_reader reader = {.wants = wants_all};
    uint64_t rounds = 0, last = 0;
    for (struct wire rest = {bytes, bytes + length}; frame_read_next(&reader, &rest);) {
        uint64_t round = (reader.head.time_usec.value - STAGED_START_USEC) / STAGED_INTERVAL_USEC;
        assert_figure(reader.runs.items[0]->run.sample.cpu.usage_usec,
                      round * STAGED_INTERVAL_USEC / 2);
        assert_int_equal(reader.follows_break, !last || round != last + 1);
        rounds |= UINT64_C(1) << (round - 1);
        last = round;
    }
    return rounds;
}

static void stage_file(struct staged *staged, struct buffer *file, size_t ends[ROUNDS])
{
    staged_open(staged, GIB);
    for (size_t round = 0; round < ROUNDS; round++) {
        staged_add_rounds(staged, 1);
        ends[round] = staged->files.recording.samples.items[0].bytes;
    }
    const struct recording *recording = staged_read(staged);
    assert_int_equal(recording_read_file(recording, recording->samples.items[0].name, file, NULL),
                     0);
}

UNIT_TEST(a_file_that_is_cut_anywhere_has_every_frame_before_the_cut)
{
    AUTO_STAGED struct staged staged;
    AUTO_BUFFER struct buffer file = {0};
    size_t ends[ROUNDS];
    stage_file(&staged, &file, ends);
    uint64_t seed = 21;
    for (int round = 0; round < PROPERTY_ROUNDS / 10; round++) {
        size_t cut = round < ROUNDS ? ends[round] : random_below(&seed, file.length), whole = 0;
        while (whole < ROUNDS && ends[whole] <= cut)
            whole++;
        assert_int_equal(readable_rounds(file.data, cut), (UINT64_C(1) << whole) - 1);
    }
}

UNIT_TEST(a_damaged_byte_loses_at_most_a_minute_and_changes_no_figure)
{
    AUTO_STAGED struct staged staged;
    AUTO_BUFFER struct buffer file = {0};
    size_t ends[ROUNDS];
    stage_file(&staged, &file, ends);
    uint64_t seed = 21;
    for (int round = 0; round < PROPERTY_ROUNDS / 5; round++) {
        size_t at = random_below(&seed, file.length);
        char was = file.data[at];
        file.data[at] = (char)(was ^ (1 + random_below(&seed, 255)));
        assert_in_range(__builtin_popcountll(readable_rounds(file.data, file.length)),
                        ROUNDS - STAGED_ROUNDS_PER_CHUNK, ROUNDS);
        file.data[at] = was;
    }
}

/* clang-format off */
#define OLD_ITEM_FIELDS(F) F(TEXT, label) F(GAUGE, size)
DEFINE_STRUCT(old_item, OLD_ITEM_FIELDS)
#define OLD_FIELDS(F) F(GAUGE, dropped) F(LIST, items, old_item) F(TEXT, retyped) F(COUNTER, kept) F(TEXT, name)
DEFINE_STRUCT(old, OLD_FIELDS)
#define OLD_ROOT_FIELDS(F) F(OBJECT, thing, old)
DEFINE_STRUCT(old_root, OLD_ROOT_FIELDS)
#define NEW_FIELDS(F) F(TEXT, name) F(GAUGE, added) F(GAUGE, retyped) F(COUNTER, kept)
DEFINE_STRUCT(newer, NEW_FIELDS)
#define NEW_ROOT_FIELDS(F) F(OBJECT, thing, newer)
DEFINE_STRUCT(new_root, NEW_ROOT_FIELDS)
/* clang-format on */

UNIT_TEST(a_release_with_other_fields_reads_those_that_it_has_and_leaves_the_rest_unknown)
{
    struct old_item items[] = {{(char *)"a", figure_of(1)}, {NULL, figure_of(2)}};
    struct old written = {
        figure_of(7), {items, 2, 2}, (char *)"text", figure_of(42), (char *)"api"};
    AUTO(flat_free) struct flat_object flat = {0};
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer bytes = {0};
    schema_put(&text, old_root_fields());
    flat_take(&flat, old_fields(), &written);
    flat_put_whole(&bytes, &flat);

    struct schema schema = {0};
    struct figure_places places = {0};
    struct newer read = {0};
    assert_true(schema_parse(text.data, new_root_fields(), &schema));
    assert_true(object_read(&(struct object_reader){&schema, &(size_t){MIB}, &places},
                            schema_find(&schema, "thing"),
                            (struct wire){bytes.data, bytes.data + bytes.length}, &read));
    assert_string_equal(read.name, "api");
    assert_figure(read.kept, 42);
    assert_unknown(read.added);
    assert_unknown(read.retyped);
    fields_free(newer_fields(), &read);
    VEC_FREE(&schema);
    VEC_FREE(&places);
}

UNIT_TEST(a_newer_format_is_named_and_not_read)
{
    static const char schema[] = RECORDING_FORMAT " 2\nend\n";
    AUTO_BUFFER struct buffer frame = {0};
    AUTO(frame_reader_free) struct frame_reader reader = {0};
    wire_put_bytes(&frame, ENTRY_SCHEMA, schema, strlen(schema));
    assert_false(frame_decode(&reader, (struct wire){frame.data, frame.data + frame.length}));
    assert_int_equal(reader.newer_version, 2);
}
