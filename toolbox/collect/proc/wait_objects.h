/* What resting threads wait for, from their system calls' arguments. It needs no BPF. */
#pragma once

#include "collect/processes.h"

enum wait_kind {
    WAIT_NONE, /* it runs, or could not be read */
    WAIT_OTHER,
    WAIT_SLEEP,
    WAIT_EVENTS, /* epoll, or a poll of several descriptors */
    WAIT_FUTEX,  /* one that does not look like a lock */
    WAIT_CHILD,
    WAIT_ACCEPT,
    WAIT_SOCKET,
    WAIT_PIPE_READ,
    /* From here on, an idle program seldom has them. */
    WAIT_MUTEX,
    WAIT_FILE_LOCK,
    WAIT_PIPE_WRITE,
    WAIT_FIFO_READER, /* it opens a FIFO to write */
    WAIT_FIFO_WRITER,
    WAIT_TERMINAL_READ,
    WAIT_TERMINAL_WRITE,
    WAIT_FILE,
    WAIT_STOPPED,
    WAIT_KIND_COUNT,
};

enum {
    CALL_ARGUMENTS = 6
};

struct wait_object {
    const struct process *process;
    pid_t host_tid;
    enum wait_kind kind;
    char call[24]; /* empty if it is in none */

    int fd; /* negative if it has none */
    dev_t device;
    uint64_t inode;
    char *path, *mount_point, *mount_type;
    dev_t mount_device;

    uint64_t address; /* of a futex */
    pid_t owner;      /* of a mutex, as the owner numbers itself; 0 if it does not say */
    bool is_shared;   /* the mutex is one for several processes */
    pid_t tracer;     /* on the host */
};

struct wait_objects {
    VEC_OF(struct wait_object); /* in the order of the processes */
    /* The first thread that could not be read, and a negative errno. */
    pid_t unread_host_tid;
    int unread_reason;
};

/* Reads at most `limit` threads, and says -E2BIG of the next. */
void wait_objects_collect(const struct target *target, const struct process_list *processes,
                          size_t limit, struct wait_objects *waits);
void wait_objects_free(struct wait_objects *waits);

/* The call in the text of /proc/PID/task/TID/syscall. NULL if it is in none. */
const char *wait_parse_call(const char *text, uint64_t arguments[static CALL_ARGUMENTS]);
/* Sets the kind and the owner from futex()'s arguments and the first words at its address. */
void wait_judge_futex(const uint64_t *arguments, const uint32_t words[static 5],
                      struct wait_object *wait);
