/* Writers for the arguments that point to structs. They are members of argument_types.c's table. */
#pragma once

#include "trace/probes/syscalls/argument_types.h"

typedef void argument_writer(struct buffer *text, const struct argument *argument);

argument_writer write_socket_address, write_message, write_vectors, write_words, write_polls,
    write_stat, write_timespec, write_signal_set, write_wait_status, write_fd_pair, write_int_at,
    write_open_how, write_clone_arguments, write_epoll_event, write_limit, write_lock;

/* "SIGTERM", or the number if it has no name. */
void write_signal_number(struct buffer *text, int number);
/* "S_IFREG|0644" */
void write_file_mode_number(struct buffer *text, unsigned mode);
