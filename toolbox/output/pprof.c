#include "output/pprof.h"

#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/protobuf.h"
#include "output/escape.h"

/* The numbers of the fields in pprof's profile.proto, a message a group. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME_NSEC = 9,
    PROFILE_DURATION_NSEC = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,

    VALUE_TYPE_NAME = 1,
    VALUE_TYPE_UNIT = 2,

    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3,

    LABEL_KEY = 1,
    LABEL_TEXT = 2,

    ENTRY_ID = 1, /* of a mapping, a location or a function */

    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES = 8,
    MAPPING_HAS_LINES = 9,
    MAPPING_HAS_INLINED_FRAMES = 10,

    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,

    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,

    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    GZIP_MEMORY_LEVEL = 8,
};

struct pprof {
    enum flame_unit unit;
    uint64_t period_nsec;
    struct buffer message; /* the fields so far, which may come in any order */
    struct intern_pool strings;
    /* Each entry is an encoded message that lacks only its id. */
    struct intern_pool mappings, locations, functions;
    uint64_t program_id; /* the mapping that pprof names the profile after, or 0 */
};

static uint64_t string_id(struct pprof *profile, const char *text)
{
    AUTO_BUFFER struct buffer safe = {0};
    if (text)
        escape_text(&safe, text, strlen(text));
    return intern(&profile->strings, buffer_text(&safe), safe.length);
}

/* Ids start at 1. */
static uint64_t entry_id(struct intern_pool *table, const struct buffer *entry)
{
    return (uint64_t)intern(table, buffer_text(entry), entry->length) + 1;
}

static void put_message(struct buffer *outer, unsigned number, const struct buffer *inner)
{
    wire_put_bytes(outer, number, inner->data, inner->length);
}

static void put_value_type(struct pprof *profile, unsigned number, const char *name,
                           const char *unit)
{
    AUTO_BUFFER struct buffer type = {0};
    wire_put_integer(&type, VALUE_TYPE_NAME, string_id(profile, name));
    wire_put_integer(&type, VALUE_TYPE_UNIT, string_id(profile, unit));
    put_message(&profile->message, number, &type);
}

struct pprof *pprof_begin(enum flame_unit unit, uint64_t period_nsec, uint64_t started_usec,
                          uint64_t duration_usec)
{
    struct pprof *profile = xcalloc(1, sizeof(*profile));
    *profile = (struct pprof){.unit = unit, .period_nsec = period_nsec};
    string_id(profile, ""); /* the format wants it first */
    const char *name = "cpu", *measure = "nanoseconds";
    if (unit == FLAME_USEC_OFF_CPU)
        name = "off_cpu", measure = "microseconds";
    else if (unit == FLAME_PAGE_FAULTS)
        name = "page_faults", measure = "count";
    else
        put_value_type(profile, PROFILE_SAMPLE_TYPE, "samples", "count");
    put_value_type(profile, PROFILE_SAMPLE_TYPE, name, measure);
    put_value_type(profile, PROFILE_PERIOD_TYPE, name, measure);
    wire_put_integer(&profile->message, PROFILE_PERIOD, unit == FLAME_SAMPLES ? period_nsec : 1);
    wire_put_integer(&profile->message, PROFILE_TIME_NSEC, started_usec * 1000);
    wire_put_integer(&profile->message, PROFILE_DURATION_NSEC, duration_usec * 1000);
    return profile;
}

/*
 * Addresses are the file's own, so each mapping starts at 0. Code without a file has a mapping too,
 * since only a mapping can tell pprof not to look for names.
 */
static uint64_t mapping_id(struct pprof *profile, const struct pprof_frame *frame)
{
    AUTO_BUFFER struct buffer mapping = {0};
    wire_put_integer(&mapping, MAPPING_LIMIT, UINT64_MAX);
    wire_put_integer(&mapping, MAPPING_FILE, string_id(profile, frame->binary));
    wire_put_integer(&mapping, MAPPING_BUILD_ID, string_id(profile, frame->build_id));
    wire_put_integer(&mapping, MAPPING_HAS_FUNCTIONS, true);
    wire_put_integer(&mapping, MAPPING_HAS_FILES, true);
    wire_put_integer(&mapping, MAPPING_HAS_LINES, true);
    wire_put_integer(&mapping, MAPPING_HAS_INLINED_FRAMES, true);
    uint64_t id = entry_id(&profile->mappings, &mapping);
    if (!profile->program_id && frame->binary && *frame->binary == '/' &&
        !strstr(frame->binary, ".so"))
        profile->program_id = id;
    return id;
}

/* It has no system name: pprof shortens a name that equals that one. */
static uint64_t function_id(struct pprof *profile, const struct pprof_frame *frame)
{
    AUTO_BUFFER struct buffer function = {0};
    wire_put_integer(&function, FUNCTION_NAME, string_id(profile, frame->function));
    wire_put_integer(&function, FUNCTION_FILE, string_id(profile, frame->file));
    return entry_id(&profile->functions, &function);
}

/* The last of the frames holds the code, and the others are inlined into it. */
static uint64_t location_id(struct pprof *profile, const struct pprof_frame *frames, size_t count)
{
    AUTO_BUFFER struct buffer location = {0};
    wire_put_integer(&location, LOCATION_MAPPING, mapping_id(profile, &frames[count - 1]));
    wire_put_integer(&location, LOCATION_ADDRESS, frames[count - 1].address);
    for (size_t i = 0; i < count; i++) {
        AUTO_BUFFER struct buffer line = {0};
        wire_put_integer(&line, LINE_FUNCTION, function_id(profile, &frames[i]));
        wire_put_integer(&line, LINE_NUMBER, frames[i].line);
        put_message(&location, LOCATION_LINE, &line);
    }
    return entry_id(&profile->locations, &location);
}

void pprof_add(struct pprof *profile, const struct pprof_frame *frames, size_t depth,
               const struct pprof_label *labels, size_t label_count, uint64_t weight)
{
    AUTO_BUFFER struct buffer sample = {0};
    AUTO_BUFFER struct buffer locations = {0};
    for (size_t first = 0, last = 0; last < depth; last++) {
        if (frames[last].is_inlined && last + 1 < depth)
            continue;
        wire_put_varint(&locations, location_id(profile, &frames[first], last + 1 - first));
        first = last + 1;
    }
    put_message(&sample, SAMPLE_LOCATIONS, &locations);

    AUTO_BUFFER struct buffer values = {0};
    wire_put_varint(&values, weight);
    if (profile->unit == FLAME_SAMPLES)
        wire_put_varint(&values, weight * profile->period_nsec);
    put_message(&sample, SAMPLE_VALUES, &values);

    for (size_t i = 0; i < label_count; i++) {
        if (!labels[i].text || !*labels[i].text)
            continue;
        AUTO_BUFFER struct buffer label = {0};
        wire_put_integer(&label, LABEL_KEY, string_id(profile, labels[i].key));
        wire_put_integer(&label, LABEL_TEXT, string_id(profile, labels[i].text));
        put_message(&sample, SAMPLE_LABEL, &label);
    }
    put_message(&profile->message, PROFILE_SAMPLE, &sample);
}

static void put_table(struct buffer *message, unsigned number, const struct intern_pool *table,
                      uint64_t first_id)
{
    for (size_t done = 0; done < table->count; done++) {
        size_t i = (first_id - 1 + done) % table->count;
        AUTO_BUFFER struct buffer entry = {0};
        wire_put_integer(&entry, ENTRY_ID, i + 1);
        buffer_add(&entry, table->items[i].bytes, table->items[i].length);
        put_message(message, number, &entry);
    }
}

static int add_gzipped(struct buffer *out, const struct buffer *plain)
{
    if (plain->length > INT_MAX)
        return -EFBIG;
    z_stream stream = {.next_in = (const Bytef *)plain->data, .avail_in = (uInt)plain->length};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return -ENOMEM;
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
    stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
    bool is_whole = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    buffer_set_length(out, out->length + (is_whole ? stream.total_out : 0));
    deflateEnd(&stream);
    return is_whole ? 0 : -EIO;
}

int pprof_finish(struct pprof *profile, struct buffer *gzipped)
{
    struct buffer *message = &profile->message;
    if (profile->mappings.count == 0)
        mapping_id(profile, &(struct pprof_frame){0}); /* or pprof makes one up, and warns of it */
    put_table(message, PROFILE_MAPPING, &profile->mappings, profile->program_id ?: 1);
    put_table(message, PROFILE_LOCATION, &profile->locations, 1);
    put_table(message, PROFILE_FUNCTION, &profile->functions, 1);
    VEC_FOREACH (text, &profile->strings)
        wire_put_bytes(message, PROFILE_STRING, text->bytes, text->length);
    int result = add_gzipped(gzipped, message);
    buffer_free(message);
    intern_free(&profile->strings);
    intern_free(&profile->mappings);
    intern_free(&profile->locations);
    intern_free(&profile->functions);
    free(profile);
    return result;
}
