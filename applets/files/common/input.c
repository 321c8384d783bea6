#include "applets/files/common/input.h"

#include "base/text.h"
#include "base/watchdog.h"
#include "output/content.h"

int input_open_node(struct file_session *session, const char *name, const struct file_node *node,
                    struct input *input)
{
    int fd = files_open_regular(&session->files, node);
    if (fd < 0)
        return session_complain(session, name, fd);
    *input =
        (struct input){.session = session,
                       .name = name,
                       .fd = fd,
                       .is_kernels = node->storage == STORAGE_KERNEL,
                       .is_stored = node->storage != STORAGE_KERNEL && node->status.st_size > 0,
                       .status = node->status};
    return 0;
}

int input_open(struct file_session *session, const char *name, struct input *input)
{
    if (text_equal(name, "-")) {
        *input = (struct input){
            .session = session, .name = "standard input", .fd = STDIN_FILENO, .is_stdin = true};
        return 0;
    }
    AUTO_NODE struct file_node node = {0};
    return session_locate(session, name, 0, &node) ?: input_open_node(session, name, &node, input);
}

void input_close(struct input *input)
{
    if (input->session && !input->is_stdin)
        WATCHED(input->name, close(input->fd));
    *input = (struct input){0};
}

ssize_t input_read(struct input *input, char *bytes, size_t size)
{
    struct output *out = input->session->out;
    /* A pipe may stay quiet for long, and what came through it must be seen meanwhile. */
    if (input->is_stdin ? output_flush(out, NULL) : out->write_error)
        return 0;
    ssize_t length = input->is_stdin ? read(input->fd, bytes, size)
                                     : WATCHED(input->name, read(input->fd, bytes, size));
    return length < 0 ? session_complain(input->session, input->name, negative_errno()) : length;
}

ssize_t input_read_more(struct input *input, struct buffer *buffer)
{
    ssize_t length = input_read(input, buffer_reserve(buffer, INPUT_CHUNK), INPUT_CHUNK);
    buffer_set_length(buffer, buffer->length + (size_t)MAX(length, 0));
    return length;
}

int input_read_all(struct input *input, struct buffer *buffer)
{
    ssize_t length;
    while ((length = input_read_more(input, buffer)) > 0)
        if (buffer->length > INPUT_HELD_MAX)
            return session_complain(input->session, input->name, FILES_TOO_LONG);
    return (int)length;
}

off_t input_seek(struct input *input, off_t offset, int whence)
{
    off_t position = WATCHED(input->name, lseek(input->fd, offset, whence));
    return position < 0 ? negative_errno() : position;
}

void input_unread(struct input *input, uint64_t length)
{
    if (input->is_stdin)
        input_seek(input, -(off_t)length, SEEK_CUR);
}

int input_print_rest(struct input *input)
{
    AUTO(content_stream_end) struct content_stream stream = {.out = input->session->out};
    char bytes[INPUT_CHUNK];
    ssize_t length;
    while ((length = input_read(input, bytes, sizeof(bytes))) > 0)
        content_stream_add(&stream, bytes, (size_t)length);
    return (int)length;
}
