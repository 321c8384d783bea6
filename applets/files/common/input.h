/* One of the container's files or stdin, open for reading. Failures are reported as they happen. */
#pragma once

#include "applets/files/common/session.h"

enum {
    INPUT_CHUNK = 64 * 1024
};

/* The most that is kept in memory at once: a line, or the end of a pipe. */
#define INPUT_HELD_MAX (256 * MIB)

/* A zeroed one is closed. */
struct input {
    struct file_session *session;
    const char *name; /* borrowed */
    int fd;
    bool is_stdin;
    bool is_kernels; /* in /proc, /sys or their kin */
    /* Its size is true and it can seek, which does not hold for a pipe or a file in /proc. */
    bool is_stored;
    struct stat status;
};

#define AUTO_INPUT AUTO(input_close)

/* "-" is stdin. */
int input_open(struct file_session *session, const char *name, struct input *input);
int input_open_node(struct file_session *session, const char *name, const struct file_node *node,
                    struct input *input);
void input_close(struct input *input);

/* Returns 0 at the end, and also once the output has failed, since more would be of no use. */
ssize_t input_read(struct input *input, char *bytes, size_t size);
/* Adds one read to the buffer. */
ssize_t input_read_more(struct input *input, struct buffer *buffer);
/* Adds the rest, up to INPUT_HELD_MAX. */
int input_read_all(struct input *input, struct buffer *buffer);
/* As lseek(), with a negative errno and no complaint. */
off_t input_seek(struct input *input, off_t offset, int whence);
/* Leaves the last bytes that were read to the next reader of stdin, if that can seek. */
void input_unread(struct input *input, uint64_t length);

/* Copies the rest to the output, through output/content.h. */
int input_print_rest(struct input *input);
