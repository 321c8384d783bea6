#include "trace/probes/syscalls/structures.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "trace/probes/syscalls/pieces.h"

enum {
    KERNEL_SIGRTMIN = 32,
    KERNEL_SIGNALS = 64,
};

static void write_signal_name(struct buffer *text, const char *prefix, int number)
{
    const char *name = number == SIGIO ? "IO" : sigabbrev_np(number);
    if (name)
        buffer_printf(text, "%s%s", prefix, name);
    else if (number == KERNEL_SIGRTMIN)
        buffer_printf(text, "%sRTMIN", prefix);
    else if (number > KERNEL_SIGRTMIN && number <= KERNEL_SIGNALS)
        buffer_printf(text, "%sRT_%d", prefix, number - KERNEL_SIGRTMIN);
    else
        buffer_printf(text, "%d", number);
}

void write_signal_number(struct buffer *text, int number)
{
    write_signal_name(text, "SIG", number);
}

void write_file_mode_number(struct buffer *text, unsigned mode)
{
    if (mode & ~ACCESSPERMS) {
        constants_format(text, &file_type_names, mode & ~ACCESSPERMS);
        buffer_add_char(text, '|');
    }
    buffer_printf(text, "%#03o", mode & ACCESSPERMS);
}

static void write_unix_path(struct buffer *text, const char *path, size_t room)
{
    bool is_abstract = path[0] == '\0';
    buffer_printf(text, ", sun_path=%s", is_abstract ? "@" : "");
    write_quoted(text, path + is_abstract, is_abstract ? room - 1 : strnlen(path, room), false);
}

static void write_socket_address_at(struct buffer *text, const struct argument *argument,
                                    uint64_t address)
{
    union {
        struct sockaddr_in four;
        struct sockaddr_in6 six;
        struct sockaddr_un local;
        struct sockaddr_nl netlink;
    } as = {0};
    size_t length = MIN(piece_at(argument, address).length, sizeof(as.local));
    if (length < sizeof(sa_family_t) || !piece_read(argument, address, &as, length)) {
        write_address(text, address);
        return;
    }
    char name[INET6_ADDRSTRLEN];
    sa_family_t family = as.local.sun_family;
    buffer_add_text(text, "{sa_family=");
    constants_format(text, &family_names, family);
    if (family == AF_INET && length >= offsetof(struct sockaddr_in, sin_zero)) {
        buffer_printf(text, ", sin_port=htons(%u), sin_addr=inet_addr(\"%s\")",
                      ntohs(as.four.sin_port),
                      inet_ntop(AF_INET, &as.four.sin_addr, name, sizeof(name)));
    } else if (family == AF_INET6 && length >= sizeof(as.six)) {
        buffer_printf(text,
                      ", sin6_port=htons(%u), sin6_flowinfo=htonl(%u), "
                      "inet_pton(AF_INET6, \"%s\", &sin6_addr), sin6_scope_id=%u",
                      ntohs(as.six.sin6_port), ntohl(as.six.sin6_flowinfo),
                      inet_ntop(AF_INET6, &as.six.sin6_addr, name, sizeof(name)),
                      as.six.sin6_scope_id);
    } else if (family == AF_NETLINK && length >= sizeof(as.netlink)) {
        buffer_printf(text, ", nl_pid=%d, nl_groups=%#08x", (int)as.netlink.nl_pid,
                      as.netlink.nl_groups);
    } else if (family == AF_UNIX && length > sizeof(family)) {
        write_unix_path(text, as.local.sun_path, length - sizeof(family));
    } else if (length > sizeof(family)) {
        buffer_add_text(text, ", sa_data=");
        write_quoted(text, as.local.sun_path, length - sizeof(family), false);
    }
    buffer_add_char(text, '}');
}

void write_socket_address(struct buffer *text, const struct argument *argument)
{
    write_socket_address_at(text, argument, argument->value);
}

static void write_vectors_at(struct buffer *text, const struct argument *argument, uint64_t address,
                             uint64_t count)
{
    if (count > 0 && !piece_at(argument, address).bytes) {
        write_address(text, address);
        return;
    }
    uint64_t left = argument->type->plan.is_output ? (uint64_t)argument->event->result : UINT64_MAX;
    buffer_add_char(text, '[');
    for (size_t i = 0; i < count; i++) {
        uint64_t vector[2]; /* its base and its length */
        buffer_add_text(text, i ? ", " : "");
        if (i == SYSCALL_VECTORS_MAX ||
            !piece_read(argument, address + i * sizeof(vector), vector, sizeof(vector))) {
            buffer_add_text(text, "...");
            break;
        }
        buffer_add_text(text, "{iov_base=");
        write_bytes_at(text, argument, vector[0], MIN(vector[1], left));
        buffer_printf(text, ", iov_len=%" PRIu64 "}", vector[1]);
        left -= MIN(vector[1], left);
    }
    buffer_add_char(text, ']');
}

void write_vectors(struct buffer *text, const struct argument *argument)
{
    write_vectors_at(text, argument, argument->value, argument_beside(argument, 1));
}

void write_message(struct buffer *text, const struct argument *argument)
{
    struct msghdr message;
    if (!take_struct(text, argument, &message, sizeof(message)))
        return;
    buffer_add_text(text, "{msg_name=");
    write_socket_address_at(text, argument, (uintptr_t)message.msg_name);
    buffer_printf(text, ", msg_namelen=%u, msg_iov=", message.msg_namelen);
    write_vectors_at(text, argument, (uintptr_t)message.msg_iov, message.msg_iovlen);
    buffer_printf(text, ", msg_iovlen=%zu, msg_controllen=%zu, msg_flags=", message.msg_iovlen,
                  message.msg_controllen);
    constants_format(text, &message_flags_names, (unsigned)message.msg_flags);
    buffer_add_char(text, '}');
}

/* For one that was not in memory at the entry of the exec. */
static bool write_new_argument(struct buffer *text, const struct argument *argument, size_t index)
{
    struct piece rest = piece_at(argument, NEW_ARGUMENTS_ADDRESS);
    for (const char *end; rest.bytes && (end = memchr(rest.bytes, '\0', rest.length)); index--) {
        size_t length = end - rest.bytes, limit = argument->event->string_bytes;
        if (index == 0) {
            write_quoted(text, rest.bytes, MIN(length, limit), length > limit);
            return true;
        }
        rest = (struct piece){end + 1, rest.length - length - 1};
    }
    return false;
}

void write_words(struct buffer *text, const struct argument *argument)
{
    uint64_t word;
    if (!take_struct(text, argument, &word, sizeof(word)))
        return;
    buffer_add_char(text, '[');
    for (size_t i = 0;; i++) {
        bool is_known =
            piece_read(argument, argument->value + i * sizeof(word), &word, sizeof(word));
        if (is_known && !word)
            break;
        buffer_add_text(text, i ? ", " : "");
        if (!is_known || i == SYSCALL_WORDS_MAX) {
            buffer_add_text(text, "...");
            break;
        }
        if (piece_at(argument, word).bytes || !write_new_argument(text, argument, i))
            write_text_at(text, argument, word, argument->event->string_bytes);
    }
    buffer_add_char(text, ']');
}

void write_polls(struct buffer *text, const struct argument *argument)
{
    struct pollfd polls[SYSCALL_WORDS_MAX];
    uint32_t count = argument_beside(argument, 1), shown = MIN(count, ARRAY_LENGTH(polls));
    if (!take_struct(text, argument, polls, shown * sizeof(*polls)))
        return;
    bool has_answers = argument->event->progress == CALL_RETURNED && argument->event->result > 0;
    buffer_add_char(text, '[');
    for (size_t i = 0; i < shown; i++) {
        buffer_printf(text, "%s{fd=%d, events=", i ? ", " : "", polls[i].fd);
        constants_format(text, &poll_events_names, (uint16_t)polls[i].events);
        if (has_answers && polls[i].revents) {
            buffer_add_text(text, ", revents=");
            constants_format(text, &poll_events_names, (uint16_t)polls[i].revents);
        }
        buffer_add_char(text, '}');
    }
    buffer_add_text(text, shown < count ? ", ...]" : "]");
}

void write_stat(struct buffer *text, const struct argument *argument)
{
    struct stat status;
    if (!take_struct(text, argument, &status, sizeof(status)))
        return;
    buffer_add_text(text, "{st_mode=");
    write_file_mode_number(text, status.st_mode);
    buffer_printf(text, ", st_size=%" PRId64 ", ...}", (int64_t)status.st_size);
}

void write_timespec(struct buffer *text, const struct argument *argument)
{
    int64_t time[2];
    if (take_struct(text, argument, time, sizeof(time)))
        buffer_printf(text, "{tv_sec=%" PRId64 ", tv_nsec=%" PRId64 "}", time[0], time[1]);
}

/* A set that is mostly full is written as what it lacks. */
void write_signal_set(struct buffer *text, const struct argument *argument)
{
    uint64_t set;
    if (!take_struct(text, argument, &set, sizeof(set)))
        return;
    bool is_inverted = __builtin_popcountll(set) >= KERNEL_SIGNALS * 2 / 3;
    buffer_add_text(text, is_inverted ? "~[" : "[");
    for (set = is_inverted ? ~set : set; set; set &= set - 1) {
        write_signal_name(text, "", __builtin_ctzll(set) + 1);
        buffer_add_text(text, set & (set - 1) ? " " : "");
    }
    buffer_add_char(text, ']');
}

void write_wait_status(struct buffer *text, const struct argument *argument)
{
    int status;
    /* With WNOHANG and no child to report, the kernel writes nothing. */
    if (argument->event->result == 0) {
        write_address(text, argument->value);
    } else if (!take_struct(text, argument, &status, sizeof(status))) {
        return;
    } else if (WIFEXITED(status)) {
        buffer_printf(text, "[{WIFEXITED(s) && WEXITSTATUS(s) == %d}]", WEXITSTATUS(status));
    } else if (WIFCONTINUED(status)) {
        buffer_add_text(text, "[{WIFCONTINUED(s)}]");
    } else {
        bool is_stop = WIFSTOPPED(status);
        buffer_add_text(text, is_stop ? "[{WIFSTOPPED(s) && WSTOPSIG(s) == "
                                      : "[{WIFSIGNALED(s) && WTERMSIG(s) == ");
        write_signal_number(text, is_stop ? WSTOPSIG(status) : WTERMSIG(status));
        buffer_add_text(text, !is_stop && WCOREDUMP(status) ? " && WCOREDUMP(s)}]" : "}]");
    }
}

void write_fd_pair(struct buffer *text, const struct argument *argument)
{
    int fds[2];
    if (take_struct(text, argument, fds, sizeof(fds)))
        buffer_printf(text, "[%d, %d]", fds[0], fds[1]);
}

void write_int_at(struct buffer *text, const struct argument *argument)
{
    int number;
    if (take_struct(text, argument, &number, sizeof(number)))
        buffer_printf(text, "[%d]", number);
}

void write_open_how(struct buffer *text, const struct argument *argument)
{
    struct {
        uint64_t flags, mode, resolve;
    } how;
    if (!take_struct(text, argument, &how, sizeof(how)))
        return;
    buffer_add_text(text, "{flags=");
    constants_format(text, &open_flags_names, how.flags);
    if (how.mode || (how.flags & O_CREAT))
        buffer_printf(text, ", mode=%#03" PRIo64, how.mode);
    buffer_printf(text, ", resolve=%#" PRIx64 "}", how.resolve);
}

void write_clone_arguments(struct buffer *text, const struct argument *argument)
{
    uint64_t flags;
    if (!take_struct(text, argument, &flags, sizeof(flags)))
        return;
    buffer_add_text(text, "{flags=");
    constants_format(text, &clone_flags_names, flags);
    buffer_add_text(text, ", ...}");
}

void write_epoll_event(struct buffer *text, const struct argument *argument)
{
    struct epoll_event event;
    if (!take_struct(text, argument, &event, sizeof(event)))
        return;
    buffer_add_text(text, "{events=");
    constants_format(text, &epoll_events_names, event.events);
    buffer_printf(text, ", data={u32=%" PRIu32 ", u64=%" PRIu64 "}}", event.data.u32,
                  event.data.u64);
}

void write_limit(struct buffer *text, const struct argument *argument)
{
    uint64_t limits[2];
    if (!take_struct(text, argument, limits, sizeof(limits)))
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(limits); i++) {
        buffer_add_text(text, i ? ", rlim_max=" : "{rlim_cur=");
        if (limits[i] == UINT64_MAX)
            buffer_add_text(text, "RLIM64_INFINITY");
        else if (limits[i] > KIB && limits[i] % KIB == 0)
            buffer_printf(text, "%" PRIu64 "*1024", limits[i] / KIB);
        else
            buffer_printf(text, "%" PRIu64, limits[i]);
    }
    buffer_add_char(text, '}');
}

void write_lock(struct buffer *text, const struct argument *argument)
{
    struct flock lock;
    if (!take_struct(text, argument, &lock, sizeof(lock)))
        return;
    buffer_add_text(text, "{l_type=");
    constants_format(text, &lock_type_names, (uint16_t)lock.l_type);
    buffer_add_text(text, ", l_whence=");
    constants_format(text, &whence_names, (uint16_t)lock.l_whence);
    buffer_printf(text, ", l_start=%" PRId64 ", l_len=%" PRId64 "}", (int64_t)lock.l_start,
                  (int64_t)lock.l_len);
}
