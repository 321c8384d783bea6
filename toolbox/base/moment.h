/* Points in time as runtimes write them and as people type them, in nanoseconds since the epoch. */
#pragma once

#include "base/units.h"

#define NSEC_PER_SEC UINT64_C(1000000000)

/*
 * Reads an RFC 3339 time at *cursor and leaves the cursor behind it. It reads no further than the
 * first byte that does not fit. -ERANGE before 1970, which is how Go writes "never".
 */
int scan_rfc3339(const char **cursor, uint64_t *nsec);

/*
 * A duration before now ("10m", "1h30m"), a local time of day ("03:12", the latest such moment), a
 * local date with or without a time, RFC 3339, or "@SECONDS". -EINVAL or -ERANGE.
 */
int parse_moment(const char *text, uint64_t now_nsec, uint64_t *nsec);

/* In UTC, with nine decimals. */
struct short_text format_rfc3339_nsec(uint64_t nsec);
