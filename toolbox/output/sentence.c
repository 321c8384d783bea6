#include "output/sentence.h"

#include <string.h>

#include "output/escape.h"

enum {
    SENTENCE_WIDTH_MAX = 100
};

void output_sentence(struct output *out, size_t column, size_t margin, const char *format, ...)
{
    AUTO_BUFFER struct buffer escaped = {0};
    va_list arguments;
    va_start(arguments, format);
    escape_vformat(&escaped, format, arguments);
    va_end(arguments);

    size_t limit = output_width(out) ? MIN(output_width(out), SENTENCE_WIDTH_MAX) : SIZE_MAX;
    for (const char *text = buffer_text(&escaped); *text;) {
        size_t gap = strspn(text, " ");
        size_t length = gap + strcspn(text + gap, " ");
        if (gap > 0 && column > margin && column + text_width(text, length) > limit) {
            output_newline(out);
            output_padded(out, (int)margin, "");
            column = margin;
            text += gap;
            continue;
        }
        output_text(out, "%.*s", (int)length, text);
        column += text_width(text, length);
        text += length;
    }
    output_newline(out);
}
