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
    STANDARD_FDS = 3,
    RELAY_KEYBOARD = STANDARD_FDS, /* the stream of keys, which follows stdin, stdout and stderr */
    RELAY_STREAMS,
};

/* When the program's new terminal gets the operator's keys. It has one only if stdout is one. */
enum relay_keys {
    RELAY_KEYS_FROM_STDIN, /* if stdin is the terminal */
    RELAY_KEYS_ALWAYS,     /* also while stdin is a pipe, as a pager needs */
    RELAY_KEYS_NEVER,
};

struct relay_stream {
    int from, to; /* -1 once the stream has ended */
    bool ends_at_terminal;
    size_t length;
    char bytes[PIPE_BUF]; /* a write of no more than this cannot block after poll() */
};

/* A zeroed one relays nothing. */
struct relay {
    bool is_open;
    int program_fds[STANDARD_FDS]; /* what become its descriptors 0-2 */
    struct relay_stream streams[RELAY_STREAMS];
    int terminal_fd; /* the new terminal's master, or -1 */
    int keyboard_fd; /* the operator's terminal, if its keys are passed on, or -1 */
    bool is_raw;
    struct termios original;
    bool saw_interrupt_key;
    bool saw_quit_key;
    bool has_lost_reader;
    int write_error;

    /* If set after relay_open(), it gets the output for a terminal, and writes that itself. */
    void (*show)(void *context, int fd, const char *bytes, size_t length);
    /* If set, it replaces each piece of stdin, and returns the new length: at most one more. */
    size_t (*edit_input)(void *context, char *bytes, size_t length);
    void *context;
};

/* The program's ends are given to `owner`, so that it can open /dev/stdout. */
int relay_open(struct relay *relay, uid_t owner, enum relay_keys keys, struct error *err);
/* Before the first move, where stdin is relayed: the program reads this short text first. */
void relay_prepend_input(struct relay *relay, const char *text);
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
