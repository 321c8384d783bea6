#include "output/screen.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

static const char ENTER[] = "\033[?1049h\033[?25l";
static const char LEAVE[] = "\033[?25h\033[?1049l";
static const char CLEAR[] = "\033[H\033[J";

static const int awaited_signals[] = {SIGWINCH, SIGTSTP, SIGCONT, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static const int fatal_signals[] = {SIGSEGV, SIGBUS,  SIGABRT, SIGFPE, SIGILL,
                                    SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};

static struct {
    struct output *out;
    struct termios saved;
    sigset_t saved_mask;
    int signal_fd;
    pid_t owner; /* workers inherit the handlers, and must leave the terminal alone */
} screen;

bool screen_is_available(const struct output *out)
{
    return out->terminal && !out->json && isatty(STDIN_FILENO) &&
           !text_equal(getenv("TERM"), "dumb");
}

static void take_terminal(void)
{
    struct termios raw = screen.saved;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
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

int screen_wait(uint64_t deadline_usec)
{
    struct pollfd fds[] = {{.fd = screen.signal_fd, .events = POLLIN},
                           {.fd = STDIN_FILENO, .events = POLLIN}};
    int ready = poll_until(fds, ARRAY_LENGTH(fds), deadline_usec);
    if (ready <= 0)
        return ready == 0 ? SCREEN_DEADLINE : SCREEN_QUIT;
    if (fds[0].revents)
        return take_signal();
    unsigned char keys[16];
    ssize_t count = read(STDIN_FILENO, keys, sizeof(keys));
    if (count <= 0)
        return SCREEN_QUIT;
    if (count >= 3 && keys[0] == '\033' && (keys[1] == '[' || keys[1] == 'O') && keys[2] >= 'A' &&
        keys[2] <= 'D')
        return SCREEN_UP + keys[2] - 'A';
    /* Another key's sequence may end in a letter, which must not pass for that key. */
    return keys[0] == '\033' ? SCREEN_REDRAW : keys[0];
}
