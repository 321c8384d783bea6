#include "base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* Far above anything meant, and low enough that adding it to a clock cannot overflow. */
#define LARGEST_QUANTITY 0x1p62

struct unit {
    const char *suffix;
    uint64_t factor;
};

static int scan_decimal(const char **cursor, long double *number)
{
    long double digits = 0;
    long double divisor = 1;
    bool in_fraction = false;
    bool any_digit = false;
    for (;; (*cursor)++) {
        char character = **cursor;
        if (character == '.' && !in_fraction) {
            in_fraction = true;
        } else if (character >= '0' && character <= '9') {
            digits = digits * 10 + (character - '0');
            divisor *= in_fraction ? 10 : 1;
            any_digit = true;
        } else {
            break;
        }
    }
    *number = digits / divisor;
    return any_digit ? 0 : -EINVAL;
}

static int parse_quantity(const char *text, const struct unit *units,
                          int (*compare)(const char *, const char *), uint64_t *quantity)
{
    long double number;
    if (scan_decimal(&text, &number) < 0)
        return -EINVAL;
    for (; units->suffix; units++) {
        if (compare(text, units->suffix) != 0)
            continue;
        number *= units->factor;
        if (!(number <= LARGEST_QUANTITY))
            return -ERANGE;
        *quantity = (uint64_t)(number + 0.5L);
        return 0;
    }
    return -EINVAL;
}

int parse_duration(const char *text, uint64_t *usec)
{
    static const struct unit units[] = {
        {"", USEC_PER_SEC},          {"us", 1},
        {"ms", USEC_PER_MSEC},       {"s", USEC_PER_SEC},
        {"m", 60 * USEC_PER_SEC},    {"h", 3600 * USEC_PER_SEC},
        {"d", 86400 * USEC_PER_SEC}, {0},
    };
    return parse_quantity(text, units, strcmp, usec);
}

int parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},           {"b", 1},          {"k", KIB},         {"kb", KIB},  {"ki", KIB},
        {"kib", KIB},      {"m", MIB},        {"mb", MIB},        {"mi", MIB},  {"mib", MIB},
        {"g", GIB},        {"gb", GIB},       {"gi", GIB},        {"gib", GIB}, {"t", KIB * GIB},
        {"tb", KIB * GIB}, {"ti", KIB * GIB}, {"tib", KIB * GIB}, {0},
    };
    return parse_quantity(text, units, strcasecmp, bytes);
}

int parse_decimal(const char *text, double *number)
{
    long double scanned;
    if (scan_decimal(&text, &scanned) < 0 || *text)
        return -EINVAL;
    if (!(scanned <= LARGEST_QUANTITY))
        return -ERANGE;
    *number = (double)scanned;
    return 0;
}

struct short_text short_text_of(const char *format, ...)
{
    struct short_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof(result.text), format, arguments);
    va_end(arguments);
    return result;
}

struct short_text format_decimal(double number, int decimals)
{
    struct short_text result = short_text_of("%.*f", decimals, number);
    if (!strchr(result.text, '.'))
        return result;
    char *last = result.text + strlen(result.text) - 1;
    while (*last == '0')
        *last-- = '\0';
    if (*last == '.')
        *last = '\0';
    return result;
}

struct short_text format_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1023.5; unit++)
        size /= 1024;
    return short_text_of("%s%s", format_decimal(size, size < 100 ? 1 : 0).text, units[unit]);
}

struct short_text format_duration(uint64_t usec)
{
    uint64_t seconds = usec / USEC_PER_SEC;
    if (usec == 0)
        return short_text_of("0s");
    if (usec < USEC_PER_MSEC)
        return short_text_of("%" PRIu64 "us", usec);
    if (seconds == 0)
        return short_text_of("%sms", format_decimal((double)usec / 1e3, 1).text);
    if (seconds < 60)
        return short_text_of("%ss", format_decimal((double)usec / 1e6, 2).text);
    if (seconds < 3600)
        return short_text_of("%" PRIu64 "m%02" PRIu64 "s", seconds / 60, seconds % 60);
    if (seconds < 86400)
        return short_text_of("%" PRIu64 "h%02" PRIu64 "m", seconds / 3600, seconds / 60 % 60);
    return short_text_of("%" PRIu64 "d%02" PRIu64 "h", seconds / 86400, seconds / 3600 % 24);
}

struct short_text format_timestamp(uint64_t usec)
{
    struct short_text result = {0};
    time_t seconds = (time_t)(usec / USEC_PER_SEC);
    struct tm utc;
    if (gmtime_r(&seconds, &utc))
        strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%SZ", &utc);
    return result;
}

struct short_text format_clock(uint64_t usec)
{
    time_t seconds = usec / USEC_PER_SEC;
    struct tm local = {0};
    localtime_r(&seconds, &local);
    return short_text_of("%02d:%02d:%02d", local.tm_hour, local.tm_min, local.tm_sec);
}

struct short_text format_precise_timestamp(uint64_t usec)
{
    struct short_text whole = format_timestamp(usec);
    return short_text_of("%.*s.%06" PRIu64 "Z", (int)strlen(whole.text) - 1, whole.text,
                         usec % USEC_PER_SEC);
}
