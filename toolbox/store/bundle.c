#include "store/bundle.h"

#include <fcntl.h>
#include <jansson.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/schema.h"

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

static bool read_figure(const json_t *json, struct figure *figure)
{
    double number = json_number_value(json);
    if (json_is_boolean(json))
        *figure = figure_of(json_is_true(json));
    else if (json_is_number(json) && number >= 0 && number <= 0x1p63)
        *figure = figure_of((uint64_t)number);
    else if (text_equal(json_string_value(json), "max"))
        *figure = UNLIMITED_FIGURE;
    return figure->state != FIGURE_UNKNOWN;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the schema, which is fixed. */
static int read_members(const json_t *json, const struct field *fields, void *object,
                        struct error *err);

static int read_list(const json_t *json, const struct field *field, void *object, struct error *err)
{
    size_t count = json_array_size(json);
    struct any_list list = {count ? xcalloc(count, field->item_size) : NULL, count, count};
    field_set_list(object, field, list);
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++)
        result = read_members(json_array_get(json, i), field->members,
                              list.items + i * field->item_size, err);
    return result;
}

/* Every key is written, so a missing one is damage, and must not read as "no problem". */
static int read_members(const json_t *json, const struct field *fields, void *object,
                        struct error *err)
{
    for (const struct field *field = fields; field->key; field++) {
        const json_t *member = json_object_get(json, field->key);
        if (!member && field->may_be_missing)
            continue;
        void *slot = field_in(object, field);
        int result = 0;
        bool is_figure = field->type == FIELD_FIGURE || field->type == FIELD_FLAG;
        if (field->type == FIELD_OBJECT && json_is_object(member))
            result = read_members(member, field->members, slot, err);
        else if (field->type == FIELD_LIST && json_is_array(member))
            result = read_list(member, field, object, err);
        else if (field->type == FIELD_TEXT && json_is_string(member))
            *(char **)slot = xstrdup(json_string_value(member));
        else if (!(is_figure && read_figure(member, slot)) &&
                 !(json_is_null(member) && !field->members))
            return error_set(err, STATUS_CANNOT_MEASURE, "'%s' is missing or malformed",
                             field->key);
        if (result < 0)
            return error_context(err, result, "%s", field->key);
    }
    return 0;
}
/* NOLINTEND(misc-no-recursion) */

int bundle_parse(const char *text, size_t length, struct incident *incident, struct error *err)
{
    size_t mark = length >= strlen(BYTE_ORDER_MARK) && text_after(text, BYTE_ORDER_MARK)
                      ? strlen(BYTE_ORDER_MARK)
                      : 0;
    json_error_t why;
    json_auto_t *json = json_loadb(text + mark, length - mark, JSON_DECODE_INT_AS_REAL, &why);
    bool is_ours = memmem(text, length, BUNDLE_FORMAT, strlen(BUNDLE_FORMAT)) != NULL;
    if (!json && (length == 0 || (is_ours && (size_t)why.position + mark >= length)))
        return error_set(err, STATUS_CANNOT_MEASURE, "it is cut off after %zu bytes; copy it again",
                         length);
    if (!json && is_ours)
        return error_set(err, STATUS_CANNOT_MEASURE, "it is damaged at line %d, column %d: %s",
                         why.line, why.column, why.text);
    if (!text_equal(json_string_value(json_object_get(json, "format")), BUNDLE_FORMAT))
        return error_set(err, STATUS_CANNOT_MEASURE,
                         "it is not a bundle; `cgdbg NAME bundle` writes one");
    double version = json_number_value(json_object_get(json, "version"));
    if (version > BUNDLE_VERSION)
        return error_set(
            err, STATUS_CANNOT_MEASURE,
            "it has format version %g, and this cgdbg reads up to %d; use a newer cgdbg", version,
            BUNDLE_VERSION);
    int result = version == BUNDLE_VERSION
                     ? read_members(json, incident_fields, incident, err)
                     : error_set(err, STATUS_CANNOT_MEASURE, "it has no format version");
    if (result == 0 && !incident->identity.name)
        result = error_set(err, STATUS_CANNOT_MEASURE, "it names no container");
    return result < 0 ? error_context(err, result, "it is damaged") : 0;
}

int bundle_load(const char *path, struct incident *incident, struct error *err)
{
    AUTO_CLOSE int fd =
        text_equal(path, "-") ? dup(STDIN_FILENO) : file_open(AT_FDCWD, path, O_RDONLY);
    AUTO_BUFFER struct buffer text = {0};
    struct stat file;
    int result = fd < 0 ? fd : 0;
    if (result == 0 && fstat(fd, &file) == 0 && (uint64_t)file.st_size > BUNDLE_MAX_BYTES)
        result = -EFBIG;
    result = result ?: file_read_fd(fd, BUNDLE_MAX_BYTES, &text);
    if (result == -EFBIG)
        return error_set(err, STATUS_CANNOT_MEASURE, "%s is larger than %s, which no bundle is",
                         path, format_bytes(BUNDLE_MAX_BYTES).text);
    if (result < 0)
        return error_system(err, result, "cannot read %s", path);
    result = bundle_parse(buffer_text(&text), text.length, incident, err);
    return result < 0 ? error_context(err, result, "%s", path) : 0;
}
