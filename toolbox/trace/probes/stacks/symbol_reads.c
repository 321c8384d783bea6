#include "trace/probes/stacks/symbol_reads.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/text.h"
#include "base/units.h"
#include "kernel/inroot.h"
#include "kernel/procfs.h"

/* Several distributions set vm.max_map_count to 1,048,576. */
#define MAPS_MAX_BYTES (256 * MIB)

enum {
    STAT_START_CODE = 26,
    STAT_START_STACK = 28,
};

/* A worker that gets stuck is left behind, and its descriptors would keep the programs attached. */
static void let_go_of_bpf(void)
{
    static bool is_done;
    AUTO_CLOSEDIR DIR *descriptors = NULL;
    if (is_done || directory_open(AT_FDCWD, "/proc/self/fd", &descriptors) < 0)
        return;
    is_done = true;
    AUTO_BUFFER struct buffer link = {0};
    for (struct dirent *entry; (entry = directory_next(descriptors));) {
        uint64_t fd;
        if (file_read_link(dirfd(descriptors), entry->d_name, &link) == 0 &&
            text_after(link.data, "anon_inode:") && parse_u64(entry->d_name, &fd) == 0)
            close(fd);
    }
}

static uint64_t stat_field(const char *stat, int number)
{
    const char *cursor = strrchr(stat, ')');
    for (int field = 2; cursor && field < number; field++)
        cursor = strchr(cursor + 1, ' ');
    uint64_t value = 0;
    return cursor && scan_u64(&cursor, &value) == 0 ? value : 0;
}

static bool runs_image(int thread_fd, const struct image_id *image)
{
    AUTO_BUFFER struct buffer stat = {0};
    return file_read(thread_fd, "stat", SMALL_FILE_MAX, &stat) == 0 &&
           stat_field(buffer_text(&stat), STAT_START_CODE) == image->start_code &&
           stat_field(buffer_text(&stat), STAT_START_STACK) == image->start_stack;
}

/* The /proc folder of a live thread. */
static int open_image(const struct host *host, const struct image_id *image)
{
    let_go_of_bpf();
    AUTO_CLOSE int pid_fd = proc_open(host->proc_fd, image->host_pid);
    AUTO_CLOSE int thread_fd = pid_fd < 0 ? pid_fd : proc_open_live_thread(pid_fd);
    return thread_fd >= 0 && runs_image(thread_fd, image) ? take_fd(&thread_fd) : -ESRCH;
}

int read_image_mappings(const struct host *host, const struct image_id *image, struct buffer *text)
{
    AUTO_CLOSE int thread_fd = open_image(host, image);
    int result = thread_fd < 0 ? thread_fd : file_read(thread_fd, "maps", MAPS_MAX_BYTES, text);
    return result ?: runs_image(thread_fd, image) ? 0 : -ESRCH;
}

/* map_files leads to the very file, even if deleted, but takes CAP_SYS_ADMIN and a main thread. */
static int open_mapped(const struct host *host, const struct code_file *file, int root_fd)
{
    const struct mapping *mapping = &file->mapping;
    AUTO_BUFFER struct buffer link = {0};
    buffer_printf(&link, "%llu/map_files/%" PRIx64 "-%" PRIx64, file->user.host_pid, mapping->start,
                  mapping->end);
    AUTO_CLOSE int located = file_open(host->proc_fd, link.data, O_PATH);
    return located >= 0 ? inroot_open_located(located)
                        : inroot_open_regular(root_fd, mapping->path);
}

static int read_elf(int fd, struct symbol_table *symbols)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return negative_errno();
    void *bytes =
        mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    if (bytes == MAP_FAILED)
        return negative_errno();
    int result = symbols_parse_elf(bytes, status.st_size, symbols);
    munmap(bytes, status.st_size);
    return result;
}

int read_code_symbols(const struct host *host, const struct code_file *file, struct buffer *packed)
{
    AUTO_CLOSE int thread_fd = open_image(host, &file->user);
    AUTO_CLOSE int root_fd = thread_fd < 0 ? thread_fd : file_open(thread_fd, "root", O_PATH);
    if (root_fd < 0)
        return root_fd;
    AUTO(symbols_free) struct symbol_table symbols = {0};
    int result;
    if (file->inner_pid) {
        AUTO_BUFFER struct buffer text = {0};
        result = inroot_read(root_fd, short_text_of("/tmp/perf-%d.map", file->inner_pid).text,
                             SYMBOL_FILE_MAX_BYTES, &text);
        symbols_parse_perf_map(buffer_text(&text), &symbols);
    } else {
        AUTO_CLOSE int fd = open_mapped(host, file, root_fd);
        result = fd < 0 ? fd : read_elf(fd, &symbols);
    }
    /* A JIT reuses addresses, so the start of a map alone would give names that are out of date. */
    if (symbols.is_incomplete)
        return -EFBIG;
    symbols_pack(&symbols, packed);
    return result;
}
