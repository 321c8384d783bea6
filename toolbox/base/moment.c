#include "base/moment.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/text.h"

enum {
    YEAR_MAX = 2500, /* 64 bits of nanoseconds end in 2554 */
    /* Docker takes a bare number as seconds since the epoch. No one means 31 years ago by it. */
    EPOCH_DIGITS_MIN = 10,
};

/* Each 0 in the pattern stands for a digit, and each run of them for a number. */
static bool scan_numbers(const char **cursor, const char *pattern, int *numbers)
{
    const char *at = *cursor;
    int value = 0;
    for (; *pattern; pattern++, at++) {
        if (*pattern == '0' ? *at < '0' || *at > '9' : *at != *pattern)
            return false;
        if (*pattern != '0')
            continue;
        value = value * 10 + (*at - '0');
        if (pattern[1] != '0') {
            *numbers++ = value;
            value = 0;
        }
    }
    *cursor = at;
    return true;
}

static uint64_t scan_fraction(const char **cursor)
{
    uint64_t nsec = 0;
    if (**cursor != '.')
        return 0;
    ++*cursor;
    for (uint32_t worth = NSEC_PER_SEC / 10; **cursor >= '0' && **cursor <= '9'; worth /= 10)
        nsec += (uint64_t)worth * (uint64_t)(*(*cursor)++ - '0');
    return nsec;
}

static bool scan_zone(const char **cursor, int *east_seconds)
{
    int parts[2] = {0};
    char sign = **cursor;
    if (!sign || !strchr("Zz+-", sign))
        return false;
    ++*cursor;
    if ((sign == '+' || sign == '-') && !scan_numbers(cursor, "00:00", parts) &&
        !(scan_numbers(cursor, "00", parts) && scan_numbers(cursor, "00", parts + 1)))
        return false;
    *east_seconds = (sign == '-' ? -60 : 60) * (parts[0] * 60 + parts[1]);
    return parts[0] < 24 && parts[1] < 60;
}

static bool is_date(const int date[3])
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return date[1] >= 1 && date[1] <= 12 && date[2] >= 1 &&
           date[2] <= lengths[date[1] - 1] + (date[1] == 2 && __isleap(date[0]));
}

static bool is_time_of_day(const int clock[3])
{
    return clock[0] < 24 && clock[1] < 60 && clock[2] <= 60;
}

static struct tm calendar_of(const int date[3], const int clock[3])
{
    return (struct tm){.tm_year = date[0] - 1900,
                       .tm_mon = date[1] - 1,
                       .tm_mday = date[2],
                       .tm_hour = clock[0],
                       .tm_min = clock[1],
                       .tm_sec = clock[2],
                       .tm_isdst = -1};
}

static int nsec_of(time_t seconds, int year, uint64_t fraction, uint64_t *nsec)
{
    if (seconds < 0 || year > YEAR_MAX)
        return -ERANGE;
    *nsec = (uint64_t)seconds * NSEC_PER_SEC + fraction;
    return 0;
}

/* timegm() would take as long as all the rest of a log line, and a log has many lines a day. */
static time_t midnight_of(const int date[3])
{
    static _Thread_local struct {
        int date[3];
        time_t midnight;
    } last;
    if (memcmp(last.date, date, sizeof(last.date)) != 0) {
        struct tm calendar = calendar_of(date, (int[3]){0});
        memcpy(last.date, date, sizeof(last.date));
        last.midnight = timegm(&calendar);
    }
    return last.midnight;
}

int scan_rfc3339(const char **cursor, uint64_t *nsec)
{
    int numbers[6], east;
    const int *clock = numbers + 3;
    if (!scan_numbers(cursor, "0000-00-00T00:00:00", numbers) || !is_date(numbers) ||
        !is_time_of_day(clock))
        return -EINVAL;
    uint64_t fraction = scan_fraction(cursor);
    if (!scan_zone(cursor, &east))
        return -EINVAL;
    return nsec_of(midnight_of(numbers) + clock[0] * 3600 + clock[1] * 60 + clock[2] - east,
                   numbers[0], fraction, nsec);
}

static bool scan_time_of_day(const char **cursor, int clock[3], uint64_t *fraction)
{
    if (!scan_numbers(cursor, "00:00", clock) && !scan_numbers(cursor, "0:00", clock))
        return false;
    if (scan_numbers(cursor, ":00", clock + 2))
        *fraction = scan_fraction(cursor);
    return is_time_of_day(clock);
}

static int parse_time_of_day(const char *text, uint64_t now_nsec, uint64_t *nsec)
{
    int clock[3] = {0};
    uint64_t fraction = 0;
    time_t now = (time_t)(now_nsec / NSEC_PER_SEC);
    struct tm today;
    if (!scan_time_of_day(&text, clock, &fraction) || *text || !localtime_r(&now, &today))
        return -EINVAL;
    for (int days_ago = 0;; days_ago++) {
        int date[] = {today.tm_year + 1900, today.tm_mon + 1, today.tm_mday - days_ago};
        struct tm calendar = calendar_of(date, clock);
        int result = nsec_of(mktime(&calendar), date[0], fraction, nsec);
        if (result < 0 || *nsec <= now_nsec)
            return result;
    }
}

static int parse_date(const char *text, uint64_t *nsec)
{
    int date[3], clock[3] = {0}, east = 0;
    uint64_t fraction = 0;
    if ((!scan_numbers(&text, "0000-00-00", date) && !scan_numbers(&text, "0000/00/00", date)) ||
        !is_date(date))
        return -EINVAL;
    if (*text && (!strchr("Tt ", *text++) || !scan_time_of_day(&text, clock, &fraction)))
        return -EINVAL;
    text += strspn(text, " ");
    bool is_local = !*text;
    if (!is_local && strcasecmp(text, "UTC") != 0 && (!scan_zone(&text, &east) || *text))
        return -EINVAL;
    struct tm calendar = calendar_of(date, clock);
    return nsec_of(is_local ? mktime(&calendar) : timegm(&calendar) - east, date[0], fraction,
                   nsec);
}

static int parse_epoch(const char *text, uint64_t *nsec)
{
    uint64_t seconds;
    int result = scan_u64(&text, &seconds);
    uint64_t fraction = scan_fraction(&text);
    if (result < 0 || *text)
        return result ?: -EINVAL;
    return seconds >= UINT64_MAX / NSEC_PER_SEC ? -ERANGE
                                                : nsec_of((time_t)seconds, 0, fraction, nsec);
}

/* Adds up the parts of "1h30m". */
static int parse_ago(const char *text, uint64_t now_nsec, uint64_t *nsec)
{
    uint64_t left_usec = now_nsec / NSEC_PER_USEC;
    do {
        size_t length = strspn(text, "0123456789.");
        length += strcspn(text + length, "0123456789");
        struct short_text part = short_text_of("%.*s", (int)MIN(length, sizeof(part)), text);
        for (char *letter = part.text; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        uint64_t usec;
        int result = length < sizeof(part) ? parse_duration(part.text, &usec) : -EINVAL;
        if (result < 0)
            return result;
        left_usec -= MIN(left_usec, usec);
        text += length;
    } while (*text);
    *nsec = left_usec * NSEC_PER_USEC;
    return 0;
}

int parse_moment(const char *text, uint64_t now_nsec, uint64_t *nsec)
{
    size_t digits = strspn(text, "0123456789");
    if (*text == '@' || (digits >= EPOCH_DIGITS_MIN && (!text[digits] || text[digits] == '.')))
        return parse_epoch(text + (*text == '@'), nsec);
    if (text[digits] == ':')
        return parse_time_of_day(text, now_nsec, nsec);
    if (text[digits] == '-' || text[digits] == '/')
        return parse_date(text, nsec);
    return parse_ago(text, now_nsec, nsec);
}

struct short_text format_rfc3339_nsec(uint64_t nsec)
{
    struct short_text whole = format_timestamp(nsec / NSEC_PER_USEC);
    return short_text_of("%.19s.%09" PRIu64 "Z", whole.text, nsec % NSEC_PER_SEC);
}
