/*
 * Stands between the operator and a program that the container can reach. With the operator's
 * terminal, a process could type commands into it; with a redirected file, it could open that file
 * again for writing. So the program gets a new terminal or pipes, and the bytes are copied.
 */
#pragma once

#include <limits.h>
#include <poll.h>
#include <termios.h>

#include "base/error.h"

enum {
    RELAY_STREAMS = 3 /* stdin, stdout and stderr */
};

struct relay_stream {
    int from, to; /* -1 once the stream has ended */
    size_t length;
    char bytes[PIPE_BUF]; /* a write of no more than this cannot block after poll() */
};

/* A zeroed one relays nothing. */
struct relay {
    bool is_open;
    int program_fds[RELAY_STREAMS]; /* what become its descriptors 0-2 */
    struct relay_stream streams[RELAY_STREAMS];
    int terminal_fd; /* the new terminal's master, or -1 */
    bool is_interactive;
    bool is_raw;
    struct termios original;
    bool saw_interrupt_key;
    int write_error;
};

/* The program's ends are given to `owner`, so that it can open /dev/stdout. */
int relay_open(struct relay *relay, uid_t owner, struct error *err);
/* In the child: puts the program's ends in place. */
void relay_attach(const struct relay *relay);
/* In the parent, once the program runs. */
void relay_start(struct relay *relay);

/* Fills in one entry for each stream, and after poll() moves what is ready. */
void relay_prepare_poll(const struct relay *relay, struct pollfd fds[RELAY_STREAMS]);
void relay_move(struct relay *relay, const struct pollfd fds[RELAY_STREAMS]);

void relay_copy_window_size(const struct relay *relay);
/* Passes on what the ended program has left in its output. */
void relay_drain(struct relay *relay);
void relay_close(struct relay *relay);
