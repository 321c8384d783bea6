#include "collect/logs/entry.h"

#include <endian.h>

#include "base/moment.h"
#include "base/protobuf.h"
#include "base/text.h"
#include "runtime/runtime.h"

#define JSON_OPENING "{\"log\":\""
/* Field 1, of six bytes: "stdout" or "stderr". Its first byte is a newline, so no line holds it. */
#define LOCAL_OPENING "\n\006std"

enum local_field {
    LOCAL_STREAM = 1,
    LOCAL_TIME = 2,
    LOCAL_LINE = 3,
    LOCAL_IS_PART = 4,
    LOCAL_PART_DETAILS = 5,
    LOCAL_DETAIL_IS_LAST = 1,
};

static bool pass(const char **at, const char *text)
{
    size_t length = strlen(text);
    if (strncmp(*at, text, length) != 0)
        return false;
    *at += length;
    return true;
}

static bool pass_stream(const char **at, struct log_entry *entry)
{
    entry->is_stderr = pass(at, "stderr");
    return entry->is_stderr || pass(at, "stdout");
}

static void take_line(struct log_entry *entry, const char *text, size_t length)
{
    entry->is_partial = length == 0 || text[length - 1] != '\n';
    entry->text = text;
    entry->length = length - !entry->is_partial;
}

/* The character that an escape stands for; -1 for one that only jansson should decode. */
static int pass_escape(const char **at)
{
    static const char letters[] = "ntr\"\\", meanings[] = "\n\t\r\"\\";
    const char *letter = *at + 1;
    const char *known = *letter ? strchr(letters, *letter) : NULL;
    *at += 2;
    if (known)
        return meanings[known - letters];
    if (!text_after(letter, "u00") || letter[3] < '0' || letter[3] > '7' || !letter[4] ||
        !strchr("0123456789abcdef", letter[4]))
        return -1;
    *at += 4;
    return (letter[3] - '0') * 16 + (letter[4] <= '9' ? letter[4] - '0' : letter[4] - 'a' + 10);
}

/* The form that Docker writes nearly every line in. jansson takes ten times as long over it. */
static bool decode_usual_json(const char *at, const char *end, struct buffer *scratch,
                              struct log_entry *entry)
{
    if (!pass(&at, JSON_OPENING))
        return false;
    buffer_set_length(scratch, 0);
    char *start = buffer_reserve(scratch, (size_t)(end - at)), *text = start;
    for (;;) {
        size_t plain = strcspn(at, "\"\\\n");
        text = mempcpy(text, at, plain);
        at += plain;
        if (*at != '\\')
            break;
        int character = pass_escape(&at);
        if (character < 0)
            return false;
        *text++ = (char)character;
    }
    take_line(entry, start, (size_t)(text - start));
    return pass(&at, "\",\"stream\":\"") && pass_stream(&at, entry) &&
           pass(&at, "\",\"time\":\"") && scan_rfc3339(&at, &entry->time_nsec) == 0 &&
           pass(&at, "\"}") && at == end;
}

static bool decode_any_json(const char *at, const char *end, struct buffer *scratch,
                            struct log_entry *entry)
{
    json_auto_t *record = json_loadb(at, (size_t)(end - at), JSON_ALLOW_NUL, NULL);
    const json_t *text = json_object_get(record, "log");
    const char *time = json_text(record, "time");
    if (!json_is_object(record) || (text && !json_is_string(text)) || !time ||
        scan_rfc3339(&time, &entry->time_nsec) < 0)
        return false;
    buffer_set_length(scratch, 0);
    buffer_add(scratch, json_string_value(text) ?: "", json_string_length(text));
    take_line(entry, buffer_text(scratch), scratch->length);
    entry->is_stderr = text_equal(json_text(record, "stream"), "stderr");
    return true;
}

/* "TIME STREAM TAGS TEXT", where the first tag is P for a part and F for the rest. */
static bool decode_cri(const char *at, const char *end, struct log_entry *entry)
{
    if (scan_rfc3339(&at, &entry->time_nsec) < 0 || !pass(&at, " ") || !pass_stream(&at, entry) ||
        !pass(&at, " ") || (*at != 'P' && *at != 'F') || (at + 1 < end && !strchr(" :", at[1])))
        return false;
    const char *space = memchr(at, ' ', (size_t)(end - at));
    entry->is_partial = *at == 'P';
    entry->text = space ? space + 1 : end;
    entry->length = (size_t)(end - entry->text);
    return true;
}

static enum decoded consume(struct log_input *input, size_t length, enum decoded outcome)
{
    input->bytes += length;
    input->length -= length;
    return outcome;
}

static enum decoded decode_line(enum log_format format, struct log_input *input,
                                struct buffer *scratch, struct log_entry *entry)
{
    const char *line = input->bytes;
    /* After a crash, a filesystem gives zeros for what had not been written. */
    size_t zeros = 0;
    while (zeros < input->length && !line[zeros])
        zeros++;
    if (zeros > 0)
        return consume(input, zeros, DECODED_DAMAGE);
    const char *newline = memchr(line, '\n', input->length);
    if (!newline && !input->is_whole && input->length <= LOG_LINE_MAX)
        return DECODED_TOO_SHORT;
    const char *end = newline ?: line + input->length;
    size_t length = (size_t)(end - line), used = length + (newline != NULL);
    if (format == LOG_CRI ? decode_cri(line, end, entry)
                          : decode_usual_json(line, end, scratch, entry) ||
                                decode_any_json(line, end, scratch, entry))
        return consume(input, used, DECODED_ENTRY);
    if (length == 0 || (length == 1 && *line == '\r'))
        return consume(input, used, DECODED_BLANK);
    /* A write that was cut short runs into the next record. */
    const char *next = format == LOG_JSON
                           ? memmem(line + 1, length - 1, JSON_OPENING, strlen(JSON_OPENING))
                           : NULL;
    return consume(input, next ? (size_t)(next - line) : used, DECODED_DAMAGE);
}

static bool is_last_part(struct wire details)
{
    for (struct wire_field field; wire_take_field(&details, &field);)
        if (field.number == LOCAL_DETAIL_IS_LAST)
            return field.value;
    return false;
}

static bool decode_message(struct wire wire, struct log_entry *entry)
{
    bool is_last = false;
    *entry = (struct log_entry){.text = ""};
    for (struct wire_field field; wire_take_field(&wire, &field);) {
        if (field.number == LOCAL_STREAM)
            entry->is_stderr =
                wire_length(field.bytes) == 6 && text_after(field.bytes.at, "stderr");
        else if (field.number == LOCAL_TIME)
            entry->time_nsec = field.value;
        else if (field.number == LOCAL_IS_PART)
            entry->is_partial = field.value;
        else if (field.number == LOCAL_PART_DETAILS)
            is_last = is_last_part(field.bytes);
        if (field.number == LOCAL_LINE) {
            entry->text = field.bytes.at;
            entry->length = wire_length(field.bytes);
        }
    }
    entry->is_partial &= !is_last;
    return wire.at == wire.end;
}

/* A message stands between two copies of its length. */
static enum decoded decode_frame(struct log_input *input, struct log_entry *entry)
{
    const size_t opening = strlen(LOCAL_OPENING), head = sizeof(uint32_t) + opening;
    if (input->length < head)
        return input->is_whole ? consume(input, input->length, DECODED_DAMAGE) : DECODED_TOO_SHORT;
    uint32_t stored;
    memcpy(&stored, input->bytes, sizeof(stored));
    const char *message = input->bytes + sizeof(stored);
    size_t size = be32toh(stored), whole = size + 2 * sizeof(stored);
    bool may_be_frame = size <= LOG_LINE_MAX && memcmp(message, LOCAL_OPENING, opening) == 0;
    if (may_be_frame && whole > input->length && !input->is_whole)
        return DECODED_TOO_SHORT;
    if (may_be_frame && whole <= input->length &&
        memcmp(message + size, &stored, sizeof(stored)) == 0 &&
        decode_message((struct wire){message, message + size}, entry))
        return consume(input, whole, DECODED_ENTRY);
    const char *next =
        memmem(message + 1, input->length - sizeof(stored) - 1, LOCAL_OPENING, opening);
    return consume(input, next ? (size_t)(next - message) : input->length - head + 1,
                   DECODED_DAMAGE);
}

enum decoded log_decode(enum log_format format, struct log_input *input, struct buffer *scratch,
                        struct log_entry *entry)
{
    if (input->length == 0)
        return DECODED_TOO_SHORT;
    return format == LOG_LOCAL ? decode_frame(input, entry)
                               : decode_line(format, input, scratch, entry);
}

enum decoded journal_decode(const char *line, size_t length, struct buffer *scratch,
                            struct log_entry *entry, struct buffer *cursor)
{
    json_auto_t *record = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
    const json_t *message = json_object_get(record, "MESSAGE");
    struct figure usec = figure_parse(json_text(record, "_SOURCE_REALTIME_TIMESTAMP")
                                          ?: json_text(record, "__REALTIME_TIMESTAMP"));
    if (!figure_is_known(usec) || json_is_null(message))
        return DECODED_DAMAGE;
    buffer_set_length(scratch, 0);
    buffer_add(scratch, json_string_value(message) ?: "", json_string_length(message));
    /* A message with control bytes or invalid UTF-8 comes as an array of numbers. */
    for (size_t i = 0; i < json_array_size(message); i++)
        buffer_add_char(scratch, (char)json_integer_value(json_array_get(message, i)));
    /* conmon keeps the newline, and Docker does not. */
    take_line(entry, buffer_text(scratch), scratch->length);
    entry->is_partial = text_equal(json_text(record, "CONTAINER_PARTIAL_MESSAGE"), "true");
    entry->is_stderr = text_equal(json_text(record, "PRIORITY"), "3");
    entry->time_nsec = usec.value * NSEC_PER_USEC;
    buffer_set_length(cursor, 0);
    buffer_add_text(cursor, json_text(record, "__CURSOR") ?: "");
    return DECODED_ENTRY;
}
