#include "trace/probes/syscalls/pieces.h"

#include <inttypes.h>

#include "base/text.h"
#include "trace/kernel_path.h"

/* The longest, since two vectors can start at one address. */
static struct piece find_piece(const struct syscall_event *event, size_t slot, uint64_t address)
{
    struct piece found = {0};
    struct syscall_piece head;
    for (size_t at = 0; at + sizeof(head) <= event->pieces_bytes;
         at += SYSCALL_PIECE_BYTES((size_t)head.length)) {
        memcpy(&head, event->pieces + at, sizeof(head));
        if (head.length > event->pieces_bytes - at - sizeof(head))
            break;
        if (head.slot == slot && head.address == address && head.length >= found.length)
            found = (struct piece){event->pieces + at + sizeof(head), head.length};
    }
    return found;
}

struct piece piece_at(const struct argument *argument, uint64_t address)
{
    return address ? find_piece(argument->event, argument->slot, address) : (struct piece){0};
}

struct piece piece_of_descriptor(const struct syscall_event *event, size_t slot)
{
    return find_piece(event, slot, 0);
}

bool piece_read(const struct argument *argument, uint64_t address, void *object, size_t size)
{
    struct piece piece = piece_at(argument, address);
    if (!piece.bytes || piece.length < size)
        return false;
    memcpy(object, piece.bytes, size);
    return true;
}

/* Inputs are copied at the exit, so one that is also the next argument, an output, is gone. */
static bool is_overwritten(const struct argument *argument)
{
    return !argument->type->plan.is_output && argument->slot + 1 < SYSCALL_ARGUMENTS &&
           argument_beside(argument, 1) == argument->value &&
           !(text_equal(argument->type->name, "timespec") && !argument->event->error);
}

bool take_struct(struct buffer *text, const struct argument *argument, void *object, size_t size)
{
    if (!is_overwritten(argument) && piece_read(argument, argument->value, object, size))
        return true;
    write_address(text, argument->value);
    return false;
}

void write_address(struct buffer *text, uint64_t address)
{
    if (address)
        buffer_printf(text, "%#" PRIx64, address);
    else
        buffer_add_text(text, "NULL");
}

void write_escaped(struct buffer *text, const char *bytes, size_t length, const char *also_octal)
{
    static const char letters[UINT8_MAX + 1] = {
        ['\t'] = 't', ['\n'] = 'n', ['\v'] = 'v', ['\f'] = 'f',
        ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
    char *end = buffer_reserve(text, 4 * length);
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = bytes[i];
        if (letters[byte]) {
            *end++ = '\\';
            *end++ = letters[byte];
        } else if (byte >= ' ' && byte <= '~' && !(also_octal && strchr(also_octal, byte))) {
            *end++ = byte;
        } else {
            bool digit_follows = i + 1 < length && bytes[i + 1] >= '0' && bytes[i + 1] <= '7';
            *end++ = '\\';
            for (int shift = 6; shift >= 0; shift -= 3)
                if (digit_follows || byte >> shift || shift == 0)
                    *end++ = '0' + (byte >> shift & 7);
        }
    }
    buffer_set_length(text, end - text->data);
}

void write_quoted(struct buffer *text, const char *bytes, size_t length, bool is_cut)
{
    buffer_add_char(text, '"');
    write_escaped(text, bytes, length, NULL);
    buffer_add_text(text, is_cut ? "\"..." : "\"");
}

void write_bytes_at(struct buffer *text, const struct argument *argument, uint64_t address,
                    uint64_t length)
{
    struct piece piece = piece_at(argument, address);
    size_t shown = MIN(MIN(piece.length, length), argument->event->string_bytes);
    if (piece.bytes)
        write_quoted(text, piece.bytes, shown, shown < length);
    else
        write_address(text, address);
}

void write_text_at(struct buffer *text, const struct argument *argument, uint64_t address,
                   size_t max_length)
{
    struct piece piece = piece_at(argument, address);
    if (!piece.bytes) {
        write_address(text, address);
        return;
    }
    size_t length = strnlen(piece.bytes, piece.length);
    write_quoted(text, piece.bytes, MIN(length, max_length), length > max_length);
}

void write_path_of_descriptor(struct buffer *text, const struct syscall_event *event, size_t slot)
{
    struct piece piece = piece_of_descriptor(event, slot);
    AUTO_BUFFER struct buffer path = {0};
    if (!piece.bytes || kernel_path_format(piece.bytes, piece.length, &path) < 0)
        return;
    buffer_add_char(text, '<');
    write_escaped(text, path.data, path.length, "<>");
    buffer_add_char(text, '>');
}
