/* Files of a known size, and disk traffic that passes the page cache by. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

#include "workload.h"

enum {
    BLOCK = 64 * 1024,
    BLOCKS_PER_MIB = 16,
};

static void write_blocks(int fd, long count)
{
    static _Alignas(4096) char block[BLOCK];
    memset(block, 'x', sizeof(block));
    for (long i = 0; i < count; i++)
        workload_check(pwrite(fd, block, BLOCK, i * BLOCK), "write");
}

static int create_filled(int argc, char **argv, int flags)
{
    int fd = (int)workload_check(
        open(workload_word(argc, argv, 1), O_WRONLY | O_CREAT | flags, 0644), "open");
    write_blocks(fd, workload_number(argc, argv, 2, WORKLOAD_REQUIRED) * BLOCKS_PER_MIB);
    return fd;
}

static void run_fill(int argc, char **argv)
{
    close(create_filled(argc, argv, 0));
}
WORKLOAD_COMMAND(run_fill, "fill", "PATH MIB", "write a file through the page cache");

static void run_fill_direct(int argc, char **argv)
{
    close(create_filled(argc, argv, O_DIRECT));
}
WORKLOAD_COMMAND(run_fill_direct, "fill-direct", "PATH MIB", "write a file with O_DIRECT");

static void run_hold_deleted(int argc, char **argv)
{
    create_filled(argc, argv, 0);
    workload_check(unlink(argv[1]), "unlink");
}
WORKLOAD_COMMAND(run_hold_deleted, "hold-deleted", "PATH MIB", "write, unlink and keep it open");

static void run_map_deleted(int argc, char **argv)
{
    run_fill(argc, argv);
    int fd = (int)workload_check(open(argv[1], O_RDONLY), "open");
    for (int i = 0; i < 2; i++)
        if (mmap(NULL, BLOCK, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED ||
            mmap(NULL, BLOCK, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
            workload_die("mmap failed");
    close(fd);
    workload_check(unlink(argv[1]), "unlink");
}
WORKLOAD_COMMAND(run_map_deleted, "map-deleted", "PATH MIB",
                 "write, map twice beside anonymous shared memory, close and unlink");

static void *rewrite_forever(void *fd)
{
    for (;;)
        write_blocks(*(int *)fd, BLOCKS_PER_MIB);
    return NULL;
}

static void run_rewrite(int argc, char **argv)
{
    int *fd = malloc(sizeof(*fd));
    if (!fd)
        workload_die("out of memory");
    *fd = (int)workload_check(
        open(workload_word(argc, argv, 1), O_WRONLY | O_CREAT | O_DIRECT, 0644), "open");
    workload_thread(rewrite_forever, fd);
}
WORKLOAD_COMMAND(run_rewrite, "rewrite", "PATH", "write with O_DIRECT for ever, in a new thread");

static void run_cover(int argc, char **argv)
{
    workload_check(mount("none", workload_word(argc, argv, 1), "tmpfs", 0, NULL), "mount");
}
WORKLOAD_COMMAND(run_cover, "cover", "PATH", "mount an empty tmpfs over it");
