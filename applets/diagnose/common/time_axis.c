#include "applets/diagnose/common/time_axis.h"

#include <time.h>

#include "base/alloc.h"
#include "base/text.h"

#define MINUTE INT64_C(60)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

static struct tm local_time(uint64_t time_usec)
{
    struct tm parts = {0};
    localtime_r(&(time_t){(time_t)(time_usec / USEC_PER_SEC)}, &parts);
    return parts;
}

static struct short_text format_day(const struct tm *parts)
{
    return short_text_of("%02d-%02d", parts->tm_mon + 1, parts->tm_mday);
}

struct short_text format_local(uint64_t time_usec)
{
    struct tm parts = local_time(time_usec);
    struct short_text text = {""};
    strftime(text.text, sizeof(text.text), "%Y-%m-%d %H:%M:%S", &parts);
    return text;
}

struct short_text format_zone(uint64_t time_usec)
{
    long offset = local_time(time_usec).tm_gmtoff;
    return offset == 0
               ? short_text_of("UTC")
               : short_text_of("UTC%c%02d:%02d", offset < 0 ? '-' : '+', (int)(labs(offset) / HOUR),
                               (int)(labs(offset) % HOUR / MINUTE));
}

struct short_text format_within(uint64_t since_usec, uint64_t until_usec, uint64_t time_usec)
{
    struct tm first = local_time(since_usec), last = local_time(until_usec);
    struct tm parts = local_time(time_usec);
    if (first.tm_year == last.tm_year && first.tm_yday == last.tm_yday)
        return format_clock(time_usec);
    return short_text_of("%.8s %.8s", format_day(&parts).text, format_clock(time_usec).text);
}

static int64_t choose_step(double least_seconds)
{
    static const int64_t steps[] = {1,           2,           5,          10,         15,
                                    30,          MINUTE,      2 * MINUTE, 5 * MINUTE, 10 * MINUTE,
                                    15 * MINUTE, 30 * MINUTE, HOUR,       2 * HOUR,   3 * HOUR,
                                    4 * HOUR,    6 * HOUR,    12 * HOUR};
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++)
        if ((double)steps[i] >= least_seconds)
            return steps[i];
    return DAY * (int64_t)ceil(least_seconds / DAY);
}

static struct short_text tick_label(uint64_t time_usec, int64_t step)
{
    struct tm parts = local_time(time_usec);
    if (step < MINUTE)
        return format_clock(time_usec);
    if (step >= DAY || (parts.tm_hour == 0 && parts.tm_min == 0))
        return format_day(&parts);
    return short_text_of("%02d:%02d", parts.tm_hour, parts.tm_min);
}

void ticks_choose(uint64_t since_usec, uint64_t until_usec, size_t most, struct ticks *ticks)
{
    int64_t step = choose_step((double)(until_usec - since_usec) / USEC_PER_SEC / (double)most);
    /* The later offset, if summer time begins or ends in the span. The labels are true anyway. */
    int64_t offset = local_time(until_usec).tm_gmtoff;
    int64_t first = (int64_t)(since_usec / USEC_PER_SEC) + (since_usec % USEC_PER_SEC != 0);
    first += (step - (first + offset) % step) % step;
    for (int64_t second = first; second <= (int64_t)(until_usec / USEC_PER_SEC); second += step) {
        uint64_t time_usec = (uint64_t)second * USEC_PER_SEC;
        VEC_PUSH(ticks, {time_usec, tick_label(time_usec, step)});
    }
}

struct event_mark event_mark_of(const struct recorded_event *event)
{
    static const struct {
        const char *kind;
        char letter;
        enum severity severity;
    } marks[] = {
        {EVENT_OOM_KILL, 'O', SEVERITY_CRITICAL}, {EVENT_EXIT, 'X', SEVERITY_CRITICAL},
        {EVENT_REBOOT, 'B', SEVERITY_WARNING},    {EVENT_HEALTH, 'H', SEVERITY_WARNING},
        {EVENT_PAUSE, 'P', SEVERITY_WARNING},     {EVENT_GAP, 'G', SEVERITY_WARNING},
        {EVENT_IMAGE, 'I', SEVERITY_INFO},        {EVENT_LIMIT, 'L', SEVERITY_INFO},
        {EVENT_START, 'S', SEVERITY_INFO},        {EVENT_RESUME, 'R', SEVERITY_INFO},
        {EVENT_CLOCK, 'C', SEVERITY_INFO},        {EVENT_RENAME, 'N', SEVERITY_INFO},
    };
    if (text_equal(event->kind, EVENT_EXIT) && figure_is_known(event->exit_status) &&
        event->exit_status.value == 0)
        return (struct event_mark){'E', SEVERITY_INFO, ARRAY_LENGTH(marks)};
    for (size_t i = 0; i < ARRAY_LENGTH(marks); i++)
        if (text_equal(event->kind, marks[i].kind))
            return (struct event_mark){marks[i].letter, marks[i].severity, i};
    return (struct event_mark){'*', SEVERITY_INFO, SIZE_MAX};
}

const struct recorded_event **events_by_column(const struct recorded_events *events,
                                               uint64_t since_usec, uint64_t until_usec,
                                               size_t columns)
{
    const struct recorded_event **marked = xcalloc(columns, sizeof(const struct recorded_event *));
    VEC_FOREACH (event, events) {
        double share = ((double)event->time_usec.value - (double)since_usec) /
                       (double)(until_usec - since_usec);
        size_t column = (size_t)fmin(fmax(share, 0) * (double)columns, (double)columns - 1);
        if (!marked[column] || event_mark_of(event).rank < event_mark_of(marked[column]).rank)
            marked[column] = event;
    }
    return marked;
}
