/* Reporting a container's exit, and saving a bundle if it was a failure. */
#pragma once

#include <poll.h>

#include "applets/diagnose/record/frames.h"
#include "applets/diagnose/record/watched.h"

enum {
    SAVERS_MAX = 16,
    SAVES_REMEMBERED = 60,
};

/* A worker that reads the log and writes a bundle to a pipe, while the recorder goes on. */
struct saver {
    pid_t worker; /* 0 if this one is free */
    int fd;
    struct buffer bundle;
    char *file_name;
    uint64_t time_usec, deadline_usec;
};

struct save {
    uint64_t name_hash, monotonic_usec;
};

/* A zeroed one, with its first three members set, is ready. */
struct endings {
    const struct host *host;
    struct frames *frames;
    const struct watched_list *all; /* to name the container of a signal's sender */
    struct saver savers[SAVERS_MAX];
    struct save saves[SAVES_REMEMBERED];
    size_t save_count;
};

/*
 * Writes the run's last record and its events. `target` is the run as it was while it lived, or its
 * runtime's record of the end; NULL if there is neither.
 */
void endings_report(struct endings *endings, struct watched *watched, const struct target *target);

/* Fills in SAVERS_MAX entries, and returns the earliest deadline. */
uint64_t endings_list_fds(const struct endings *endings, struct pollfd *fds);
/* Takes what the workers have written, without waiting. */
void endings_collect(struct endings *endings);
/* Gives the workers until that moment. */
void endings_close(struct endings *endings, uint64_t deadline_usec);

/* For endings.c: what a worker runs. */
struct death {
    const struct watched *watched;
    const struct target *target;
    const char *sender; /* NULL if no process sent a signal */
    uint64_t time_usec;
    int fd;
};

/* The context is a struct death. */
void death_write_bundle(void *context);
