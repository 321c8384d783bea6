/* A history as columns of equal time, which `timeline` draws in a terminal and `report` in SVG. */
#pragma once

#include "base/units.h"
#include "store/history.h"

enum {
    CHART_COUNT = 7,
    SERIES_MAX = 3,
};

enum chart_unit {
    UNIT_PCT,
    UNIT_BYTES,
    UNIT_BYTES_PER_SEC,
    UNIT_COUNT,
};

/* What a column shows. Where its time holds several of these, the later one wins. */
enum cell_state {
    CELL_STOPPED,
    CELL_UNKNOWN,
    CELL_GAP,
    CELL_KNOWN,
};

struct cell {
    enum cell_state state;
    double value; /* the maximum, so that a short spike is never averaged away */
    double limit; /* NAN or INFINITY if there is none to draw */
};

struct series {
    const char *name; /* NULL if it is its chart's only one */
    struct cell *cells;
    double peak; /* NAN if no value is known */
    uint64_t peak_usec;
    double limit_at_peak, last_limit;
    double top; /* of a scale for this series alone */
};

struct chart {
    const char *title;
    const char *limit_name; /* NULL if it has no limit */
    enum chart_unit unit;
    size_t rows; /* that each series deserves in a terminal */
    size_t series_count;
    struct series series[SERIES_MAX];
};

/* A zeroed one is empty. */
struct charts {
    VEC_OF(struct chart);
    uint64_t since_usec, until_usec;
    size_t columns;
    bool has_state[CELL_KNOWN + 1];
};

void charts_make(const struct history *history, size_t columns, struct charts *charts);
void charts_free(struct charts *charts);

/* A time outside the span gives the column at that end. */
size_t charts_column_at(const struct charts *charts, uint64_t time_usec);
/* Where the column begins. */
uint64_t charts_time_of(const struct charts *charts, size_t column);

struct short_text format_amount(enum chart_unit unit, double amount);
/* "peak 52% at 12:00:05, quota 50%" */
void series_describe(const struct charts *charts, const struct chart *chart,
                     const struct series *series, struct buffer *text);
/* "not recorded" and the like; NULL for CELL_KNOWN. */
const char *cell_state_name(enum cell_state state);
