/* The names of the numbers and flags that system calls take. */
#pragma once

#include "base/buffer.h"

struct constant {
    uint64_t value;
    const char *name;
};

/* Each list ends with a zeroed entry, and may be NULL. */
struct constants {
    const struct constant *values;
    const struct constant *flags;
    uint64_t value_mask; /* the bits that hold one of the values, if there are flags too */
    const char *zero;    /* if no flag is set; the default is "0" */
};

/* "O_RDONLY|O_CLOEXEC". What has no name is added as a number. */
void constants_format(struct buffer *text, const struct constants *constants, uint64_t number);

extern const struct constants open_flags_names, fd_flags_names, descriptor_flags_names,
    at_flags_names, statx_flags_names, access_flags_names, unlink_flags_names, rename_flags_names,
    access_mode_names, file_type_names, whence_names, lock_operation_names, lock_type_names,
    fcntl_command_names, ioctl_request_names, mount_flags_names, poll_events_names,
    epoll_events_names, epoll_operation_names, epoll_flags_names, eventfd_flags_names, family_names,
    socket_type_names, socket_flags_names, ip_protocol_names, netlink_protocol_names,
    message_flags_names, shutdown_how_names, option_level_names, socket_option_names,
    tcp_option_names, ip_option_names, ipv6_option_names, clone_flags_names, wait_flags_names,
    mask_how_names, protection_names, map_flags_names, advice_names, clock_names, timer_flags_names,
    futex_operation_names, resource_names, prctl_option_names;
