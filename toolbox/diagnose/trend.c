#include "diagnose/trend.h"

enum {
    READINGS_MIN = 4,
    WARM_UP_USED_PCT = 33,
};

#define WARM_UP_USEC (60 * USEC_PER_SEC)
#define SECOND_LOOK_USEC (150 * USEC_PER_SEC)

/* These are shares of the whole rise. */
static const double FALL_MAX = 0.2;
static const double STEP_MIN = 0.02;
static const double HALF_MIN = 0.2;

/* A leak may come in steps, such as one a second. It has stopped if the next is overdue. */
static bool rises_steadily(const struct course *course, double rise)
{
    const struct course_point *first = course->points.items,
                              *last = first + course->points.count - 1;
    double highest = figure_to_double(first->value), start = figure_to_double(first->at_usec);
    double span = figure_to_double(last->at_usec) - start;
    double last_step = start, longest_rest = 0, halfway = highest;
    VEC_FOREACH (point, &course->points) {
        double value = figure_to_double(point->value), at = figure_to_double(point->at_usec);
        if (!(highest - value <= FALL_MAX * rise))
            return false;
        if (value - highest >= STEP_MIN * rise) {
            longest_rest = fmax(longest_rest, at - last_step);
            last_step = at;
        }
        highest = fmax(highest, value);
        halfway = at - start <= 0.55 * span ? value : halfway;
    }
    double first_half = (halfway - figure_to_double(first->value)) / rise;
    return first_half >= HALF_MIN && first_half <= 1 - HALF_MIN &&
           start + span - last_step <= 1.5 * longest_rest;
}

struct trend trend_of(const struct course *course, uint64_t least_rise)
{
    if (course->points.count < READINGS_MIN)
        return (struct trend){0};
    const struct course_point *first = course->points.items,
                              *last = first + course->points.count - 1;
    struct trend trend = {.first = first->value,
                          .last = last->value,
                          .span_usec = figure_delta(first->at_usec, last->at_usec).value};
    uint64_t rise = course_rise(course);
    trend.is_known = trend.span_usec >= TREND_MIN_USEC;
    if (trend.is_known)
        trend.rate = (double)rise * USEC_PER_SEC / (double)trend.span_usec;
    trend.is_steady = trend.is_known && rise >= least_rise && rises_steadily(course, (double)rise);
    return trend;
}

bool can_see_trend(const struct inquiry *inquiry, struct figure readings)
{
    if (window_usec(inquiry->window) < USEC_PER_SEC)
        return !cannot_check(inquiry, "growth needs a window of 1 s or more");
    return !cannot_check(inquiry,
                         readings.value < READINGS_MIN
                             ? "there were too few readings to see growth; try a longer window"
                             : NULL);
}

double trend_time_left(const struct trend *trend, struct figure room)
{
    return figure_is_known(room) && trend->rate > 0
               ? (double)room.value / trend->rate * USEC_PER_SEC
               : INFINITY;
}

enum severity severity_of_time_left(double left_usec, uint64_t soon_usec)
{
    return left_usec > (double)soon_usec ? SEVERITY_INFO
                                         : critical_if(left_usec <= RUNS_OUT_NOW_USEC);
}

bool has_room_to_warm_up(const struct inquiry *inquiry, struct figure used, struct figure limit)
{
    return figure_to_double(inquiry->identity->age_usec) < WARM_UP_USEC &&
           pct_of(used, limit) < WARM_UP_USED_PCT;
}

bool may_be_warming_up(const struct inquiry *inquiry, struct figure used, struct figure limit,
                       double left_usec)
{
    return left_usec > SECOND_LOOK_USEC && has_room_to_warm_up(inquiry, used, limit);
}

struct short_text format_estimate(double usec)
{
    static const struct {
        double seconds;
        const char *name;
    } units[] = {{86400, "days"}, {3600, "hours"}, {60, "minutes"}, {1, "seconds"}};
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++) {
        double count = usec / USEC_PER_SEC / units[i].seconds;
        if (count >= 2)
            return short_text_of("%.0f %s", fmin(count, 1e9), units[i].name);
    }
    return short_text_of("a second");
}

struct short_text format_rate(double rate)
{
    return format_decimal(rate, rate < 10 ? 1 : 0);
}
