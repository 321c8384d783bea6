/* Resident memory of a known size. */
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

static void touch_new_mapping(long mib, int sharing)
{
    size_t size = (size_t)mib << 20;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        workload_die("mmap: %m");
    for (size_t offset = 0; offset < size; offset += page)
        memory[offset] = 1;
}

static void run_alloc(int argc, char **argv)
{
    touch_new_mapping(workload_number(argc, argv, 1, WORKLOAD_REQUIRED), MAP_PRIVATE);
}
WORKLOAD_COMMAND(run_alloc, "alloc", "MIB", "touch private memory, which later forks share");

static void run_alloc_shared(int argc, char **argv)
{
    touch_new_mapping(workload_number(argc, argv, 1, WORKLOAD_REQUIRED), MAP_SHARED);
}
WORKLOAD_COMMAND(run_alloc_shared, "alloc-shared", "MIB", "touch memory that counts as shmem");
