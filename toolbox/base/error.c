#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *errno_describe(int result)
{
    return result == -ETIME    ? "no answer before the deadline (--timeout sets it)"
           : result == -EUSERS ? "too many earlier reads are still blocked"
                               : strerror(-result);
}

PRINTF_LIKE(2, 0) static void append(struct error *err, const char *format, va_list arguments)
{
    size_t used = strlen(err->message);
    vsnprintf(err->message + used, sizeof(err->message) - used, format, arguments);
}

void error_append(struct error *err, const char *format, ...)
{
    if (!err)
        return;
    va_list arguments;
    va_start(arguments, format);
    append(err, format, arguments);
    va_end(arguments);
}

void error_record(struct error *err, enum status status, int code, const char *format, ...)
{
    if (!err)
        return;
    /* Built aside, since an argument may be the old message. */
    struct error fresh = {.status = status, .code = code};
    va_list arguments;
    va_start(arguments, format);
    append(&fresh, format, arguments);
    va_end(arguments);
    if (code)
        error_append(&fresh, ": %s", errno_describe(-code));
    *err = fresh;
}

void error_prepend(struct error *err, const char *format, ...)
{
    if (!err)
        return;
    struct error fresh = {.status = err->status, .code = err->code};
    va_list arguments;
    va_start(arguments, format);
    append(&fresh, format, arguments);
    va_end(arguments);
    error_append(&fresh, ": %s", err->message);
    *err = fresh;
}
