#include "output/output.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/text.h"
#include "output/escape.h"

#define ERASE_LINE "\r\033[K"

static bool progress_is_shown;

static bool terminal_takes_escapes(int fd)
{
    return isatty(fd) && !text_equal(getenv("TERM"), "dumb");
}

static size_t terminal_width(int fd)
{
    struct winsize size;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void output_init(struct output *out, FILE *stream, bool json, enum color_choice color)
{
    const char *no_color = getenv("NO_COLOR");
    bool wanted = terminal_takes_escapes(fileno(stream)) && !(no_color && *no_color);
    *out = (struct output){
        .stream = stream,
        .json = json,
        .terminal = isatty(fileno(stream)),
        .color = color == COLOR_ALWAYS || (color == COLOR_AUTO && wanted),
    };
}

void output_free(struct output *out)
{
    buffer_free(&out->scratch);
    free(TAKE_POINTER(out->unknown_reason));
}

void output_raw(struct output *out, const void *bytes, size_t length)
{
    if (length > 0 && fwrite_unlocked(bytes, 1, length, out->stream) < length && !out->write_error)
        out->write_error = negative_errno();
}

PRINTF_LIKE(2, 0) static void write_text(struct output *out, const char *format, va_list arguments)
{
    if (out->json)
        return;
    buffer_set_length(&out->scratch, 0);
    escape_vformat(&out->scratch, format, arguments);
    output_raw(out, out->scratch.data, out->scratch.length);
}

void output_text(struct output *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_text(out, format, arguments);
    va_end(arguments);
}

void output_line(struct output *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_text(out, format, arguments);
    va_end(arguments);
    output_newline(out);
}

void output_newline(struct output *out)
{
    if (!out->json)
        output_raw(out, "\n", 1);
}

void output_tab(struct output *out)
{
    if (!out->json)
        output_raw(out, "\t", 1);
}

void output_padded(struct output *out, int width, const char *text)
{
    if (out->json)
        return;
    struct buffer *cell = &out->scratch;
    buffer_set_length(cell, 0);
    escape_text(cell, text, strlen(text));
    size_t length = cell->length;
    size_t used = text_width(cell->data, length);
    size_t padding = MAX((size_t)abs(width), used) - used;
    buffer_repeat(cell, ' ', padding);
    if (width > 0)
        output_raw(out, cell->data + length, padding);
    output_raw(out, cell->data, width > 0 ? length : cell->length);
}

void output_style(struct output *out, enum style style)
{
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "\033[0m",   [STYLE_BOLD] = "\033[1m",      [STYLE_DIM] = "\033[2m",
        [STYLE_REVERSE] = "\033[7m", [STYLE_GOOD] = "\033[32m",     [STYLE_WARNING] = "\033[33m",
        [STYLE_BAD] = "\033[1;31m",  [STYLE_ACCENT] = "\033[1;34m",
    };
    if (out->color && !out->json)
        output_raw(out, sequences[style], strlen(sequences[style]));
}

size_t output_width(const struct output *out)
{
    return out->terminal ? terminal_width(fileno(out->stream)) : 0;
}

int output_flush(struct output *out, struct error *err)
{
    if (fflush(out->stream) != 0 && !out->write_error)
        out->write_error = negative_errno();
    /* output_warn() flushes too, and the stream keeps only the fact that that failed. */
    if (ferror(out->stream) && !out->write_error)
        out->write_error = -EIO;
    if (!out->write_error)
        return 0;
    return error_system(err, out->write_error, "cannot write %s", out->path ?: "the output");
}

void output_explain_unknown(struct output *out, const char *format, ...)
{
    out->has_unknowns = true;
    if (out->unknown_reason)
        return;
    struct buffer reason = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&reason, format, arguments);
    va_end(arguments);
    out->unknown_reason = buffer_take(&reason);
}

void output_report_unknowns(struct output *out)
{
    if (out->has_unknowns)
        output_warn("some values are unknown: %s",
                    out->unknown_reason ?: "the kernel or the runtime did not provide them");
}

void output_warn(const char *format, ...)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_add_text(&line, "cgdbg: ");
    va_list arguments;
    va_start(arguments, format);
    escape_vformat(&line, format, arguments);
    va_end(arguments);
    buffer_add_char(&line, '\n');

    output_progress_clear();
    /* Keeps the two streams in order where they meet, as under 2>&1. */
    fflush(stdout);
    file_write_all(STDERR_FILENO, line.data, line.length);
}

void output_progress(const char *format, ...)
{
    if (!terminal_takes_escapes(STDERR_FILENO))
        return;
    AUTO_BUFFER struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    escape_vformat(&line, format, arguments);
    va_end(arguments);

    /* A line that wrapped could not be erased. */
    size_t width = terminal_width(STDERR_FILENO);
    size_t length = width ? text_fit(line.data, line.length, width - 1) : line.length;
    dprintf(STDERR_FILENO, ERASE_LINE "%.*s", (int)length, buffer_text(&line));
    progress_is_shown = true;
}

void output_progress_clear(void)
{
    if (progress_is_shown)
        file_write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
    progress_is_shown = false;
}

void output_end_if_unread(const struct output *out)
{
    if (poll(&(struct pollfd){.fd = fileno(out->stream)}, 1, 0) > 0)
        raise(SIGPIPE);
}
