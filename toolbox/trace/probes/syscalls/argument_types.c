#include "trace/probes/syscalls/argument_types.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "base/text.h"
#include "trace/probes/syscalls/pieces.h"
#include "trace/probes/syscalls/structures.h"

static void write_nothing(struct buffer *text, const struct argument *argument)
{
    (void)text, (void)argument;
}

/* The upper half of the register of a 32-bit argument can hold anything. */
static void write_int(struct buffer *text, const struct argument *argument)
{
    buffer_printf(text, "%d", (int)argument->value);
}

static void write_uint(struct buffer *text, const struct argument *argument)
{
    buffer_printf(text, "%u", (unsigned)argument->value);
}

static void write_hex32(struct buffer *text, const struct argument *argument)
{
    buffer_printf(text, "%#x", (unsigned)argument->value);
}

static void write_long(struct buffer *text, const struct argument *argument)
{
    buffer_printf(text, "%" PRId64, (int64_t)argument->value);
}

static void write_size(struct buffer *text, const struct argument *argument)
{
    buffer_printf(text, "%" PRIu64, argument->value);
}

static void write_hex(struct buffer *text, const struct argument *argument)
{
    buffer_printf(text, "%#" PRIx64, argument->value);
}

static void write_pointer(struct buffer *text, const struct argument *argument)
{
    write_address(text, argument->value);
}

static void write_named(struct buffer *text, const struct argument *argument)
{
    constants_format(text, argument->type->constants, (uint32_t)argument->value);
}

static void write_fd(struct buffer *text, const struct argument *argument)
{
    write_int(text, argument);
    if ((int)argument->value >= 0)
        write_path_of_descriptor(text, argument->event, argument->slot);
}

static void write_dirfd(struct buffer *text, const struct argument *argument)
{
    if ((int)argument->value == AT_FDCWD)
        buffer_add_text(text, "AT_FDCWD");
    else
        write_int(text, argument);
    write_path_of_descriptor(text, argument->event, argument->slot);
}

/* As in strace, -s does not cut a path. */
static void write_path(struct buffer *text, const struct argument *argument)
{
    write_text_at(text, argument, argument->value, SYSCALL_STRING_MAX);
}

static void write_bytes(struct buffer *text, const struct argument *argument)
{
    uint64_t length = argument_beside(argument, 1);
    if (argument->type->plan.is_output)
        length = MIN(length, (uint64_t)argument->event->result);
    write_bytes_at(text, argument, argument->value, length);
}

static void write_mode(struct buffer *text, const struct argument *argument)
{
    buffer_printf(text, "%#03o", (uint16_t)argument->value);
}

static void write_create_mode(struct buffer *text, const struct argument *argument)
{
    if (argument_beside(argument, -1) & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY)))
        write_mode(text, argument);
}

static void write_file_mode(struct buffer *text, const struct argument *argument)
{
    write_file_mode_number(text, (uint16_t)argument->value);
}

static void write_signal(struct buffer *text, const struct argument *argument)
{
    write_signal_number(text, (int)argument->value);
}

static void write_clone_flags(struct buffer *text, const struct argument *argument)
{
    uint32_t flags = argument->value & ~CSIGNAL, exit_signal = argument->value & CSIGNAL;
    if (flags || !exit_signal)
        constants_format(text, &clone_flags_names, flags);
    if (exit_signal) {
        buffer_add_text(text, flags ? "|" : "");
        write_signal_number(text, exit_signal);
    }
}

static void write_fcntl_value(struct buffer *text, const struct argument *argument)
{
    switch ((int)argument_beside(argument, -1)) {
    case F_GETFD:
    case F_GETFL:
    case F_GETOWN:
    case F_GETPIPE_SZ:
    case F_GET_SEALS:
        break;
    case F_SETFD:
        constants_format(text, &descriptor_flags_names, (uint32_t)argument->value);
        break;
    case F_SETFL:
        constants_format(text, &open_flags_names, (uint32_t)argument->value);
        break;
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
    case F_SETOWN:
    case F_SETPIPE_SZ:
        write_int(text, argument);
        break;
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        write_lock(text, argument);
        break;
    default:
        write_hex(text, argument);
    }
}

static void write_name_or_int(struct buffer *text, const struct argument *argument,
                              const struct constants *constants)
{
    if (constants)
        constants_format(text, constants, (uint32_t)argument->value);
    else
        write_int(text, argument);
}

static void write_protocol(struct buffer *text, const struct argument *argument)
{
    int family = argument_beside(argument, -2);
    write_name_or_int(text, argument,
                      family == AF_INET || family == AF_INET6 ? &ip_protocol_names
                      : family == AF_NETLINK                  ? &netlink_protocol_names
                                                              : NULL);
}

static void write_option_name(struct buffer *text, const struct argument *argument)
{
    int level = argument_beside(argument, -1);
    write_name_or_int(text, argument,
                      level == SOL_SOCKET ? &socket_option_names
                      : level == SOL_TCP  ? &tcp_option_names
                      : level == SOL_IP   ? &ip_option_names
                      : level == SOL_IPV6 ? &ipv6_option_names
                                          : NULL);
}

/* It is copied as an address is, since its length is given in the same way. */
static void write_option_value(struct buffer *text, const struct argument *argument)
{
    size_t length = piece_at(argument, argument->value).length;
    int number;
    if (length != sizeof(number) || !piece_read(argument, argument->value, &number, length)) {
        write_bytes_at(text, argument, argument->value, length + (length == SYSCALL_ADDRESS_BYTES));
        return;
    }
    /* This is how a program learns why a non-blocking connect() failed. */
    bool is_errno = (int)argument_beside(argument, -2) == SOL_SOCKET &&
                    (int)argument_beside(argument, -1) == SO_ERROR;
    if (is_errno && number > 0 && strerrorname_np(number))
        buffer_printf(text, "[%s]", strerrorname_np(number));
    else
        buffer_printf(text, "[%d]", number);
}

static int futex_command(const struct argument *argument)
{
    return (int)argument->event->request.arguments[1] & FUTEX_CMD_MASK;
}

static void write_futex_timeout(struct buffer *text, const struct argument *argument)
{
    int command = futex_command(argument);
    if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI)
        write_timespec(text, argument);
    else if (command != FUTEX_WAKE)
        write_hex(text, argument);
}

static void write_futex_extra(struct buffer *text, const struct argument *argument)
{
    int command = futex_command(argument);
    bool is_last = argument->slot == SYSCALL_ARGUMENTS - 1;
    if (command == FUTEX_WAIT || command == FUTEX_WAKE ||
        (command == FUTEX_WAIT_BITSET && !is_last))
        return;
    if (!is_last)
        write_pointer(text, argument);
    else if (command == FUTEX_WAIT_BITSET && (uint32_t)argument->value == FUTEX_BITSET_MATCH_ANY)
        buffer_add_text(text, "FUTEX_BITSET_MATCH_ANY");
    else
        write_hex32(text, argument);
}

/* clang-format off */
#define PLAIN(name, write) {name, write, NULL, {0}}
#define NAMED(name) {#name, write_named, &name##_names, {0}}
#define INPUT(name, write, capture, size) {name, write, NULL, {capture, false, size}}
#define OUTPUT(name, write, capture, size) {name, write, NULL, {capture, true, size}}
/* clang-format on */

static const struct argument_type types[] = {
    PLAIN("unused", write_nothing),
    PLAIN("int", write_int),
    PLAIN("uint", write_uint),
    PLAIN("hex32", write_hex32),
    PLAIN("long", write_long),
    PLAIN("size", write_size),
    PLAIN("hex", write_hex),
    PLAIN("pointer", write_pointer),
    PLAIN("mode", write_mode),
    PLAIN("create_mode", write_create_mode),
    PLAIN("file_mode", write_file_mode),
    PLAIN("signal", write_signal),
    PLAIN("clone_flags", write_clone_flags),
    PLAIN("protocol", write_protocol),
    PLAIN("option_name", write_option_name),
    PLAIN("futex_extra", write_futex_extra),
    NAMED(open_flags),
    NAMED(fd_flags),
    NAMED(at_flags),
    NAMED(statx_flags),
    NAMED(access_flags),
    NAMED(unlink_flags),
    NAMED(rename_flags),
    NAMED(access_mode),
    NAMED(whence),
    NAMED(lock_operation),
    NAMED(fcntl_command),
    NAMED(ioctl_request),
    NAMED(mount_flags),
    NAMED(epoll_operation),
    NAMED(epoll_flags),
    NAMED(eventfd_flags),
    NAMED(family),
    NAMED(socket_type),
    NAMED(socket_flags),
    NAMED(message_flags),
    NAMED(shutdown_how),
    NAMED(option_level),
    NAMED(wait_flags),
    NAMED(mask_how),
    NAMED(protection),
    NAMED(map_flags),
    NAMED(advice),
    NAMED(clock),
    NAMED(timer_flags),
    NAMED(futex_operation),
    NAMED(resource),
    NAMED(prctl_option),
    {"namespaces", write_named, &clone_flags_names, {0}},
    INPUT("fd", write_fd, TAKE_DESCRIPTOR, 0),
    INPUT("dirfd", write_dirfd, TAKE_DESCRIPTOR, 0),
    INPUT("path", write_path, TAKE_PATH, 0),
    OUTPUT("path_out", write_path, TAKE_PATH, 0),
    INPUT("bytes", write_bytes, TAKE_BYTES, 0),
    OUTPUT("bytes_out", write_bytes, TAKE_BYTES, 0),
    INPUT("vectors", write_vectors, TAKE_VECTORS, 0),
    OUTPUT("vectors_out", write_vectors, TAKE_VECTORS, 0),
    INPUT("message", write_message, TAKE_MESSAGE, 0),
    OUTPUT("message_out", write_message, TAKE_MESSAGE, 0),
    INPUT("address", write_socket_address, TAKE_ADDRESS, 0),
    OUTPUT("address_out", write_socket_address, TAKE_ADDRESS, 0),
    INPUT("option_value", write_option_value, TAKE_ADDRESS, 0),
    OUTPUT("option_value_out", write_option_value, TAKE_ADDRESS, 0),
    INPUT("words", write_words, TAKE_WORDS, 0),
    INPUT("polls", write_polls, TAKE_POLLS, 0),
    INPUT("timespec", write_timespec, TAKE_STRUCT, sizeof(struct timespec)),
    OUTPUT("timespec_out", write_timespec, TAKE_STRUCT, sizeof(struct timespec)),
    INPUT("futex_timeout", write_futex_timeout, TAKE_STRUCT, sizeof(struct timespec)),
    INPUT("signal_set", write_signal_set, TAKE_STRUCT, sizeof(uint64_t)),
    OUTPUT("signal_set_out", write_signal_set, TAKE_STRUCT, sizeof(uint64_t)),
    INPUT("limit", write_limit, TAKE_STRUCT, 2 * sizeof(uint64_t)),
    OUTPUT("limit_out", write_limit, TAKE_STRUCT, 2 * sizeof(uint64_t)),
    INPUT("open_how", write_open_how, TAKE_STRUCT, 3 * sizeof(uint64_t)),
    INPUT("clone_arguments", write_clone_arguments, TAKE_STRUCT, sizeof(uint64_t)),
    INPUT("epoll_event", write_epoll_event, TAKE_STRUCT, sizeof(struct epoll_event)),
    INPUT("fcntl_value", write_fcntl_value, TAKE_STRUCT, sizeof(struct flock)),
    OUTPUT("stat", write_stat, TAKE_STRUCT, sizeof(struct stat)),
    OUTPUT("wait_status", write_wait_status, TAKE_STRUCT, sizeof(int)),
    OUTPUT("fd_pair", write_fd_pair, TAKE_STRUCT, 2 * sizeof(int)),
    OUTPUT("int_out", write_int_at, TAKE_STRUCT, sizeof(int)),
};

const struct argument_type *argument_type_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++)
        if (text_equal(types[i].name, name))
            return &types[i];
    abort();
}
