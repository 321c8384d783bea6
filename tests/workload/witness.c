/* Commands that show what a process in the container can see, and that hold another one still. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

static void run_print_file(int argc, char **argv)
{
    int fd = argc > 1 ? (int)workload_check(open(argv[1], O_RDONLY), argv[1]) : STDIN_FILENO;
    char bytes[4096];

    for (long length; (length = workload_check(read(fd, bytes, sizeof(bytes)), "read")) > 0;)
        workload_check(write(STDOUT_FILENO, bytes, (size_t)length), "write");
    if (argc > 1)
        close(fd);
}
WORKLOAD_COMMAND(run_print_file, "print-file", "[PATH]", "copy a file, or stdin, to stdout");

static void run_try_listing(int argc, char **argv)
{
    const char *path = workload_word(argc, argv, 1);
    DIR *listing = opendir(path);

    dprintf(STDOUT_FILENO, "%s: %s\n", path, listing ? "listed" : strerror(errno));
    if (listing)
        closedir(listing);
}
WORKLOAD_COMMAND(run_try_listing, "try-listing", "PATH", "say whether a folder can be listed");

static void run_hold_lease(int argc, char **argv)
{
    const char *path = workload_word(argc, argv, 1);

    signal(SIGIO, SIG_IGN);
    int fd = (int)workload_check(open(path, O_RDONLY), path);
    workload_check(fcntl(fd, F_SETLEASE, F_WRLCK), "F_SETLEASE");
}
WORKLOAD_COMMAND(run_hold_lease, "hold-lease", "PATH", "make whoever opens or runs a file wait");

static void run_print_seals(int argc, char **argv)
{
    const char *path = workload_word(argc, argv, 1);
    int fd = (int)workload_check(open(path, O_RDONLY), path);
    long seals = workload_check(fcntl(fd, F_GET_SEALS), "F_GET_SEALS");

    dprintf(STDOUT_FILENO, "%s %s %s %s\n", seals & F_SEAL_SEAL ? "seal" : "-",
            seals & F_SEAL_SHRINK ? "shrink" : "-", seals & F_SEAL_GROW ? "grow" : "-",
            seals & F_SEAL_WRITE ? "write" : "-");
    close(fd);
}
WORKLOAD_COMMAND(run_print_seals, "print-seals", "PATH", "list the seals of a file in memory");
