/*
 * Functions fail by returning a negative errno. One that knows more than the errno says (a path, a
 * way out) also takes a struct error, which gathers context on the way up and is printed once, by
 * the dispatcher. That pointer may be NULL when the caller does not want the text.
 */
#pragma once

#include <errno.h>

#include "base/macros.h"

/* Exit statuses: part of the command-line contract. */
enum status {
    STATUS_OK = 0,
    STATUS_FAILED = 1, /* a finding, or the ordinary failure of a file or probe applet */
    STATUS_USAGE = 2,
    STATUS_NO_TARGET = 3, /* unknown, ambiguous, stopped, or gone before the work was done */
    STATUS_CANNOT_MEASURE = 4,
};

struct error {
    enum status status;
    int code; /* the positive errno behind it, or 0 */
    char message[1024];
};

/* As strerror(), for a negative errno. It also knows what ETIME and EUSERS mean from a worker. */
const char *errno_describe(int result);

void error_record(struct error *err, enum status status, int code, const char *format, ...)
    PRINTF_LIKE(4, 5);
void error_prepend(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_append(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * These are macros so that compilers and analyzers can see that the result is negative. All are
 * meant for `return error_...(err, ...)`.
 */

/* Records a message of our own. Yields -EINVAL. */
#define error_set(err, status, ...) (error_record(err, status, 0, __VA_ARGS__), -EINVAL)

/* Records "message: the system's reason" for an errno of either sign. Yields it, negative. */
#define error_system_as(err, status, code, ...)                                                    \
    ({                                                                                             \
        int code_ = (code);                                                                        \
        int negative_ = code_ < 0 ? code_ : -code_;                                                \
        negative_ = negative_ < 0 ? negative_ : -EIO;                                              \
        error_record(err, status, -negative_, __VA_ARGS__);                                        \
        negative_;                                                                                 \
    })
#define error_system(err, code, ...) error_system_as(err, STATUS_CANNOT_MEASURE, code, __VA_ARGS__)

/* Puts "context: " before the message that a callee recorded. Yields result. */
#define error_context(err, result, ...) (error_prepend(err, __VA_ARGS__), (result))

/* The errno of a call that has just failed, negative even if the call forgot to set it. */
static inline int negative_errno(void)
{
    int negative = -errno;
    return negative < 0 ? negative : -EIO;
}

static inline bool errno_is_denied(int result)
{
    return result == -EACCES || result == -EPERM;
}

/* What /proc and the cgroup files answer once their process or cgroup has been removed. */
static inline bool errno_is_gone(int result)
{
    return result == -ENOENT || result == -ESRCH || result == -ENODEV;
}
