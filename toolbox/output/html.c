#include "output/html.h"

#include <stdlib.h>
#include <string.h>

#include "output/escape.h"

__asm__(".pushsection .rodata\n"
        ".globl html_style\n"
        ".hidden html_style\n"
        "html_style:\n"
        ".incbin \"toolbox/output/html.css\"\n"
        ".byte 0\n"
        ".popsection");
extern const char html_style[] __attribute__((visibility("hidden")));

void html_add(struct buffer *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *at = format;
    for (const char *mark; (mark = strchr(at, '%'));) {
        buffer_add(page, at, (size_t)(mark - at));
        at = mark + 2;
        if (mark[1] == 's') {
            const char *text = va_arg(arguments, const char *);
            escape_markup(page, text, strlen(text));
        } else if (mark[1] == 'z') {
            buffer_printf(page, "%zu", va_arg(arguments, size_t));
            at += strlen("u");
        } else if (mark[1] == '.') {
            buffer_printf(page, "%.*f", mark[2] - '0', va_arg(arguments, double));
            at += strlen("1f");
        } else if (mark[1] == '%') {
            buffer_add_char(page, '%');
        } else {
            abort();
        }
    }
    buffer_add_text(page, at);
    va_end(arguments);
}

void html_add_log_text(struct buffer *page, const char *text)
{
    while (*text) {
        size_t plain = strcspn(text, "\t\033");
        escape_markup(page, text, plain);
        text += plain;
        size_t colour = *text == '\033' ? colour_code_length(text, strlen(text)) : 0;
        if (*text && !colour)
            buffer_add_text(page, *text == '\t' ? "\t" : "\\x1b");
        text += colour ?: *text != '\0';
    }
}

void html_begin(struct buffer *page, const char *title, const char *nonce)
{
    html_add(page,
             "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
             "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
             "style-src 'unsafe-inline'; script-src 'nonce-%s'; base-uri 'none'; "
             "form-action 'none'\">\n"
             "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
             "<title>%s</title>\n",
             nonce, title);
    buffer_printf(page, "<style>\n%s</style>\n</head>\n<body>\n", html_style);
}

void html_end(struct buffer *page)
{
    html_add(page, "</body>\n</html>\n");
}
