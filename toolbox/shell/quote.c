#include <ctype.h>

#include "output/escape.h"
#include "shell/lexer.h"

/* The bytes of the first character, or 1 if it is not valid UTF-8. */
static size_t character_length(const char *text, size_t length)
{
    size_t size = 1;
    while ((uint8_t)*text >= 0xc0 && size < length && (text[size] & 0xc0) == 0x80)
        size++;
    return size;
}

static void add_ascii(struct buffer *out, char byte, char quote)
{
    if (quote == '\'' && byte == '\'') {
        buffer_add_text(out, "'\\''");
        return;
    }
    bool is_special = quote ? quote == '"' && strchr("$`\"\\", byte)
                            : !isalnum((unsigned char)byte) && !strchr("_-+./:@%", byte);
    if (is_special)
        buffer_add_char(out, '\\');
    buffer_add_char(out, byte);
}

void shell_quote(struct buffer *out, const char *text, size_t length, char quote)
{
    AUTO_BUFFER struct buffer escaped = {0};
    for (size_t at = 0, size; at < length; at += size) {
        size = character_length(text + at, length - at);
        buffer_set_length(&escaped, 0);
        escape_text(&escaped, text + at, size);
        if (escaped.length != size)
            buffer_printf(out, "%.1s$'%s'%.1s", &quote, escaped.data, &quote);
        else if (size == 1)
            add_ascii(out, text[at], quote);
        else
            buffer_add(out, text + at, size);
    }
}
