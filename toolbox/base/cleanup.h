/* Variables that release what they hold when they leave scope. Always initialise them. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(free_pointer)
#define AUTO_CLOSE AUTO(close_fd)
#define AUTO_CLOSEDIR AUTO(close_directory)

/* Moves a pointer out of a variable, so that its cleanup does nothing. */
#define TAKE_POINTER(variable)                                                                     \
    ({                                                                                             \
        __auto_type taken_ = (variable);                                                           \
        (variable) = NULL;                                                                         \
        taken_;                                                                                    \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline void free_pointer(void *address)
{
    free(*(void **)address);
}

/* Accepts any negative number, so a variable can hold a descriptor or a negative errno. */
static inline void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void close_directory(DIR **directory)
{
    if (*directory)
        closedir(*directory);
    *directory = NULL;
}
