#include "applets/files/common/directives.h"

#include <string.h>

enum {
    WIDTH_MAX = 1000
};

/* After the "%". Returns the text that follows the directive, or NULL. */
static const char *print_directive(const struct directives *directives, const char *at,
                                   struct output *out)
{
    AUTO_BUFFER struct buffer value = {0};
    int sign = *at == '-' ? -1 : 1;
    at += sign < 0;
    bool pads_with_zeros = *at == '0' && sign > 0;
    int width = 0;
    for (; *at >= '0' && *at <= '9' && width <= WIDTH_MAX; at++)
        width = width * 10 + (*at - '0');
    size_t length =
        *at && width <= WIDTH_MAX ? directives->look_up(directives->context, at, &value) : 0;
    if (length == 0 || !out)
        return length ? at + length : NULL;
    for (; pads_with_zeros && (size_t)width > value.length; width--)
        output_raw(out, "0", 1);
    output_padded(out, sign * width, buffer_text(&value));
    return at + length;
}

int directives_print(const struct directives *directives, const char *format, struct output *out,
                     struct error *err)
{
    static const char escapes[] = "nt0\\";
    for (const char *at = format; *at;) {
        const char *start = at;
        char byte = *at++;
        if (byte == '%' && *at != '%') {
            at = print_directive(directives, at, out);
            if (!at)
                return error_set(err, STATUS_USAGE, "unknown directive at '%.8s'", start);
            continue;
        }
        if (byte == '\\' && directives->has_backslashes) {
            const char *known = *at ? strchr(escapes, *at++) : NULL;
            if (!known || (*known == '0' && *at >= '0' && *at <= '7'))
                return error_set(err, STATUS_USAGE, "unknown escape at '%.4s'", start);
            byte = "\n\t\0\\"[known - escapes];
        }
        at += *start == '%';
        if (out)
            output_raw(out, &byte, 1);
    }
    return 0;
}
