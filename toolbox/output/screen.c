#include "output/screen.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* The Escape key is the first byte of other keys' sequences, which a slow line can split. */
#define SEQUENCE_WAIT_USEC (30 * USEC_PER_MSEC)

static const char ENTER[] = "\033[?1049h\033[?25l";
static const char LEAVE[] = "\033[?25h\033[?1049l";
static const char CLEAR[] = "\033[H\033[J";
static const char ERASE_LINE[] = "\r\033[K";

static const int awaited_signals[] = {SIGWINCH, SIGTSTP, SIGCONT, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static const int fatal_signals[] = {SIGSEGV, SIGBUS,  SIGABRT, SIGFPE, SIGILL,
                                    SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};

static struct {
    struct output *out;
    struct termios saved;
    sigset_t saved_mask;
    int signal_fd;
    int unread_byte;
    pid_t owner; /* workers inherit the handlers, and must leave the terminal alone */
} screen;

bool screen_is_available(const struct output *out)
{
    return out->terminal && !out->json && isatty(STDIN_FILENO) &&
           !text_equal(getenv("TERM"), "dumb");
}

static void take_keys(void)
{
    struct termios raw = screen.saved;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

static void take_terminal(void)
{
    take_keys();
    file_write_all(STDOUT_FILENO, ENTER, strlen(ENTER));
}

static void give_terminal_back(void)
{
    if (screen.owner != getpid())
        return;
    file_write_all(STDOUT_FILENO, LEAVE, strlen(LEAVE));
    tcsetattr(STDIN_FILENO, TCSANOW, &screen.saved);
}

static void die_tidily(int number)
{
    give_terminal_back();
    (void)raise(number);
}

int screen_open(struct output *out, struct error *err)
{
    if (tcgetattr(STDIN_FILENO, &screen.saved) < 0)
        return error_system(err, errno, "cannot read the terminal's settings");
    sigset_t awaited;
    sigemptyset(&awaited);
    for (size_t i = 0; i < ARRAY_LENGTH(awaited_signals); i++)
        sigaddset(&awaited, awaited_signals[i]);
    screen.signal_fd = signalfd(-1, &awaited, SFD_CLOEXEC);
    if (screen.signal_fd < 0)
        return error_system(err, errno, "cannot watch for signals");
    sigprocmask(SIG_BLOCK, &awaited, &screen.saved_mask);

    screen.out = out;
    screen.owner = getpid();
    struct sigaction action = {.sa_handler = die_tidily, .sa_flags = SA_RESETHAND | SA_NODEFER};
    for (size_t i = 0; i < ARRAY_LENGTH(fatal_signals); i++)
        sigaction(fatal_signals[i], &action, NULL);
    (void)atexit(give_terminal_back);
    take_terminal();
    return 0;
}

void screen_close(void)
{
    if (!screen.owner)
        return;
    output_flush(screen.out, NULL);
    give_terminal_back();
    screen.owner = 0;
    close_fd(&screen.signal_fd);
    sigprocmask(SIG_SETMASK, &screen.saved_mask, NULL);
}

size_t screen_begin_frame(void)
{
    output_raw(screen.out, CLEAR, strlen(CLEAR));
    struct winsize size = {0};
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row : 24;
}

static int take_signal(void)
{
    struct signalfd_siginfo info;
    if (read(screen.signal_fd, &info, sizeof(info)) != sizeof(info))
        return SCREEN_QUIT;
    if (info.ssi_signo == SIGTSTP) {
        give_terminal_back();
        (void)raise(SIGSTOP);
    }
    if (info.ssi_signo == SIGTSTP || info.ssi_signo == SIGCONT)
        take_terminal();
    else if (info.ssi_signo != SIGWINCH)
        return SCREEN_QUIT;
    return SCREEN_REDRAW;
}

/* One at a time, so that what was typed ahead stays with the terminal. */
static int read_byte(uint64_t deadline_usec)
{
    unsigned char byte = 0;
    if (poll_until(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, deadline_usec) == 0)
        return SCREEN_DEADLINE;
    return read(STDIN_FILENO, &byte, 1) == 1 ? byte : SCREEN_QUIT;
}

static int read_sequence(void)
{
    static const struct {
        const char *spellings;
        int key;
    } keys[] = {{"A", SCREEN_UP},         {"B", SCREEN_DOWN},     {"C", SCREEN_RIGHT},
                {"D", SCREEN_LEFT},       {"5~", SCREEN_PAGE_UP}, {"6~", SCREEN_PAGE_DOWN},
                {"H 1~ 7~", SCREEN_HOME}, {"F 4~ 8~", SCREEN_END}};
    uint64_t deadline = monotonic_usec() + SEQUENCE_WAIT_USEC;
    int byte = read_byte(deadline);
    if (byte != '[' && byte != 'O') {
        screen.unread_byte = MAX(byte, 0);
        return SCREEN_ESCAPE;
    }
    char spelling[16] = "";
    for (size_t length = 0; length < sizeof(spelling) - 1 && (byte = read_byte(deadline)) > 0;) {
        spelling[length++] = (char)byte;
        if (byte >= '@')
            break;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
        if (text_list_has(keys[i].spellings, " ", spelling))
            return keys[i].key;
    /* Another key's sequence may end in a letter, which must not pass for that key. */
    return SCREEN_REDRAW;
}

int screen_wait(uint64_t deadline_usec)
{
    int byte = screen.unread_byte;
    screen.unread_byte = 0;
    if (!byte) {
        struct pollfd fds[] = {{.fd = screen.signal_fd, .events = POLLIN},
                               {.fd = STDIN_FILENO, .events = POLLIN}};
        int ready = poll_until(fds, ARRAY_LENGTH(fds), deadline_usec);
        if (ready <= 0)
            return ready == 0 ? SCREEN_DEADLINE : SCREEN_QUIT;
        if (fds[0].revents)
            return take_signal();
        byte = read_byte(deadline_usec);
    }
    if (byte == '\n' || byte == '\r')
        return SCREEN_ENTER;
    if (byte == '\b' || byte == '\177')
        return SCREEN_BACKSPACE;
    return byte == '\033' ? read_sequence() : byte;
}

static _Noreturn void work_as_child(int (*work)(const void *), const void *context)
{
    close_fd(&screen.signal_fd);
    (void)signal(SIGINT, SIG_DFL);
    (void)signal(SIGTERM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &screen.saved_mask, NULL);
    int status = work(context);
    (void)fflush(NULL);
    _exit(status);
}

static void await_child(pid_t child)
{
    /* After Ctrl-Z the shell gets the terminal back only if the whole job stops. */
    for (int status = 0; waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status);)
        (void)raise(SIGSTOP);
    /* The terminal sent these to the child and to us, and they were meant for the child. */
    sigset_t typed;
    sigemptyset(&typed);
    sigaddset(&typed, SIGINT);
    sigaddset(&typed, SIGQUIT);
    sigaddset(&typed, SIGTSTP);
    sigaddset(&typed, SIGCONT);
    while (sigtimedwait(&typed, NULL, &(struct timespec){0}) > 0)
        continue;
}

int screen_run_aside(int (*work)(const void *context), const void *context)
{
    output_flush(screen.out, NULL);
    give_terminal_back();
    pid_t child = fork();
    if (child == 0)
        work_as_child(work, context);
    if (child < 0)
        output_warn("cannot start a process: %s", strerror(errno));
    else
        await_child(child);

    take_keys();
    tcflush(STDIN_FILENO, TCIFLUSH);
    output_newline(screen.out);
    output_text(screen.out, "Press a key to go back.");
    output_flush(screen.out, NULL);
    int key = SCREEN_REDRAW;
    while (key == SCREEN_REDRAW)
        key = screen_wait(NO_DEADLINE);
    file_write_all(STDOUT_FILENO, ERASE_LINE, strlen(ERASE_LINE));
    take_terminal();
    return key == SCREEN_QUIT ? key : SCREEN_REDRAW;
}
