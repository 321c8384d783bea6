#include "container/enter/relay.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/file.h"

/* The most that a pipe can hold. Beyond that, the bytes are from a process that was left behind. */
#define DRAIN_MAX MIB

static int duplicate(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static bool is_same_file(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static void connect_stream(struct relay *relay, int number, int our_end, int program_end)
{
    struct relay_stream *stream = &relay->streams[number];
    fcntl(our_end, F_SETFL, O_NONBLOCK);
    stream->from = number == STDIN_FILENO ? duplicate(number) : our_end;
    stream->to = number == STDIN_FILENO ? our_end : duplicate(number);
    stream->ends_at_terminal = number != STDIN_FILENO && isatty(number);
    relay->program_fds[number] = program_end;
}

static int open_pipe(struct relay *relay, int number)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return negative_errno();
    bool is_input = number == STDIN_FILENO;
    connect_stream(relay, number, ends[is_input], ends[!is_input]);
    return 0;
}

static int open_keyboard(enum relay_keys keys)
{
    AUTO_CLOSE int fd = keys == RELAY_KEYS_NEVER    ? -1
                        : isatty(STDIN_FILENO)      ? duplicate(STDIN_FILENO)
                        : keys == RELAY_KEYS_ALWAYS ? file_open(AT_FDCWD, "/dev/tty", O_RDWR)
                                                    : -1;
    /* Only in the foreground is the keyboard ours to take. */
    pid_t foreground = fd < 0 ? -1 : tcgetpgrp(fd);
    return fd >= 0 && (foreground < 0 || foreground == getpgrp()) ? take_fd(&fd) : -1;
}

static int open_terminal(struct relay *relay, enum relay_keys keys)
{
    relay->terminal_fd = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (relay->terminal_fd < 0 || unlockpt(relay->terminal_fd) < 0 ||
        tcgetattr(STDOUT_FILENO, &relay->original) < 0)
        return negative_errno();
    int slave = ioctl(relay->terminal_fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (slave < 0)
        return negative_errno();

    relay->keyboard_fd = open_keyboard(keys);
    struct termios modes = relay->original;
    if (relay->keyboard_fd < 0)
        modes.c_oflag &= ~OPOST; /* the operator's terminal still does that */
    tcsetattr(slave, TCSANOW, &modes);
    relay_copy_window_size(relay);

    connect_stream(relay, STDOUT_FILENO, duplicate(relay->terminal_fd), slave);
    if (relay->keyboard_fd < 0)
        return 0;
    relay->streams[RELAY_KEYBOARD].from = duplicate(relay->keyboard_fd);
    relay->streams[RELAY_KEYBOARD].to = duplicate(relay->terminal_fd);
    if (isatty(STDIN_FILENO))
        relay->program_fds[STDIN_FILENO] = duplicate(slave);
    return 0;
}

int relay_open(struct relay *relay, uid_t owner, enum relay_keys keys, struct error *err)
{
    *relay = (struct relay){.is_open = true, .terminal_fd = -1, .keyboard_fd = -1};
    for (int i = 0; i < STANDARD_FDS; i++)
        relay->program_fds[i] = -1;
    for (int i = 0; i < RELAY_STREAMS; i++)
        relay->streams[i].from = relay->streams[i].to = -1;

    int result =
        isatty(STDOUT_FILENO) ? open_terminal(relay, keys) : open_pipe(relay, STDOUT_FILENO);
    if (result == 0 && relay->program_fds[STDIN_FILENO] < 0)
        result = open_pipe(relay, STDIN_FILENO);
    /* Where the two meet, as under 2>&1, one channel keeps their order. */
    if (result == 0 && is_same_file(STDOUT_FILENO, STDERR_FILENO))
        relay->program_fds[STDERR_FILENO] = duplicate(relay->program_fds[STDOUT_FILENO]);
    else if (result == 0)
        result = open_pipe(relay, STDERR_FILENO);

    for (int i = 0; i < STANDARD_FDS && result == 0; i++)
        if (fchown(relay->program_fds[i], owner, (gid_t)-1) < 0 && errno == EBADF)
            result = -EMFILE;
    return result < 0 ? error_system(err, result, "cannot make a terminal or pipes for the program")
                      : 0;
}

void relay_attach(const struct relay *relay)
{
    for (int i = 0; relay->is_open && i < STANDARD_FDS; i++)
        if (dup2(relay->program_fds[i], i) < 0)
            _exit(STATUS_FAILED);
}

void relay_start(struct relay *relay)
{
    for (int i = 0; relay->is_open && i < STANDARD_FDS; i++)
        close_fd(&relay->program_fds[i]);
    if (!relay->is_open || relay->keyboard_fd < 0)
        return;
    struct termios raw = relay->original;
    cfmakeraw(&raw);
    relay->is_raw = tcsetattr(relay->keyboard_fd, TCSADRAIN, &raw) == 0;
}

void relay_prepend_input(struct relay *relay, const char *text)
{
    struct relay_stream *input = &relay->streams[STDIN_FILENO];
    input->length = strnlen(text, sizeof(input->bytes));
    memcpy(input->bytes, text, input->length);
}

void relay_copy_window_size(const struct relay *relay)
{
    struct winsize size;
    if (relay->is_open && relay->terminal_fd >= 0 && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(relay->terminal_fd, TIOCSWINSZ, &size);
}

static void end_stream(struct relay_stream *stream)
{
    close_fd(&stream->from);
    close_fd(&stream->to);
    stream->length = 0;
}

/* Returns how many bytes came. */
static size_t fill(struct relay *relay, int number)
{
    struct relay_stream *stream = &relay->streams[number];
    bool is_edited = number == STDIN_FILENO && relay->edit_input;
    ssize_t length = read(stream->from, stream->bytes, sizeof(stream->bytes) - is_edited);
    if (length > 0)
        stream->length = is_edited
                             ? relay->edit_input(relay->context, stream->bytes, (size_t)length)
                             : (size_t)length;
    else if (length == 0 || (errno != EAGAIN && errno != EINTR))
        end_stream(stream);
    size_t count = stream->length;
    if (number == RELAY_KEYBOARD && relay->is_raw) {
        relay->saw_interrupt_key |= !!memchr(stream->bytes, relay->original.c_cc[VINTR], count);
        relay->saw_quit_key |= !!memchr(stream->bytes, relay->original.c_cc[VQUIT], count);
    }
    if (count && stream->ends_at_terminal && relay->show) {
        relay->show(relay->context, number, stream->bytes, count);
        stream->length = 0;
    }
    return count;
}

static void flush(struct relay *relay, int number)
{
    struct relay_stream *stream = &relay->streams[number];
    ssize_t written = write(stream->to, stream->bytes, stream->length);
    if (written >= 0) {
        stream->length -= (size_t)written;
        memmove(stream->bytes, stream->bytes + written, stream->length);
    } else if (errno != EAGAIN && errno != EINTR) {
        /* With our end closed, the program gets the SIGPIPE that it would have got directly. */
        if (number == STDOUT_FILENO && errno == EPIPE)
            relay->has_lost_reader = true;
        else if (number == STDOUT_FILENO)
            relay->write_error = negative_errno();
        end_stream(stream);
    }
}

void relay_prepare_poll(const struct relay *relay, struct pollfd fds[RELAY_STREAMS])
{
    for (int i = 0; i < RELAY_STREAMS; i++) {
        const struct relay_stream *stream = &relay->streams[i];
        fds[i] = stream->length ? (struct pollfd){.fd = stream->to, .events = POLLOUT}
                                : (struct pollfd){.fd = stream->from, .events = POLLIN};
        if (!relay->is_open)
            fds[i].fd = -1;
    }
}

void relay_move(struct relay *relay, const struct pollfd fds[RELAY_STREAMS])
{
    for (int i = 0; i < RELAY_STREAMS; i++) {
        if (!fds[i].revents)
            continue;
        if (!relay->streams[i].length)
            fill(relay, i);
        else if (fds[i].revents & POLLHUP && (i == STDIN_FILENO || i == RELAY_KEYBOARD))
            end_stream(&relay->streams[i]);
        else
            flush(relay, i);
    }
}

void relay_drain(struct relay *relay)
{
    for (int i = STDOUT_FILENO; relay->is_open && i <= STDERR_FILENO; i++) {
        struct relay_stream *stream = &relay->streams[i];
        for (size_t total = 0; stream->from >= 0 && total <= DRAIN_MAX;) {
            size_t count = stream->length ?: fill(relay, i);
            if (!count)
                break;
            total += count;
            while (stream->length) {
                poll(&(struct pollfd){.fd = stream->to, .events = POLLOUT}, 1, -1);
                flush(relay, i);
            }
        }
    }
}

void relay_close(struct relay *relay)
{
    if (!relay->is_open)
        return;
    if (relay->is_raw)
        tcsetattr(relay->keyboard_fd, TCSADRAIN, &relay->original);
    for (int i = 0; i < STANDARD_FDS; i++)
        close_fd(&relay->program_fds[i]);
    for (int i = 0; i < RELAY_STREAMS; i++)
        end_stream(&relay->streams[i]);
    close_fd(&relay->keyboard_fd);
    close_fd(&relay->terminal_fd);
    relay->is_open = false;
}
