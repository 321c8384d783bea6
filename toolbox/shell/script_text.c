#include "shell/script_text.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void script_clean(struct script_cleaner *cleaner, const char *bytes, size_t length,
                  struct buffer *clean)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    bool has_mark =
        !cleaner->has_begun && length >= mark && memcmp(bytes, BYTE_ORDER_MARK, mark) == 0;
    cleaner->has_begun = true;
    for (size_t i = has_mark ? mark : 0; i < length; i++) {
        if (bytes[i] == '\n' && cleaner->endings == ENDINGS_AS_FIRST_LINE)
            cleaner->endings = cleaner->holds_return ? ENDINGS_CRLF : ENDINGS_LF;
        if (bytes[i] != '\n' && cleaner->holds_return)
            buffer_add_char(clean, '\r');
        cleaner->holds_return = bytes[i] == '\r' && cleaner->endings != ENDINGS_LF;
        if (!cleaner->holds_return)
            buffer_add_char(clean, bytes[i]);
    }
}
