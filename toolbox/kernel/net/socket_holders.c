#include "kernel/net/socket_holders.h"

#include <bpf/bpf.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/figure.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/procfs.h"
#include "socket_files.skel.h"

/* In slots of a descriptor table, of which about half are in use. */
enum {
    SLOTS_WORTH_ITERATING = 256,
    SLOTS_WORTH_LOADING = 8192,
};

static int read_links(int thread_fd, uint32_t process, struct socket_hold_list *holds)
{
    AUTO_CLOSEDIR DIR *directory = NULL;
    int result = directory_open(thread_fd, "fd", &directory);
    if (result < 0)
        return result;
    for (struct dirent *entry; (entry = directory_next(directory));) {
        /* The link, unlike stat(), never asks a filesystem, which might not answer. */
        char link[32] = "";
        if (readlinkat(dirfd(directory), entry->d_name, link, sizeof(link) - 1) < 0) {
            if (errno_is_denied(-errno))
                return negative_errno();
            continue;
        }
        const char *digits = text_after(link, "socket:[");
        uint64_t inode, fd;
        if (digits && scan_u64(&digits, &inode) == 0 && parse_u64(entry->d_name, &fd) == 0)
            VEC_PUSH(holds, {inode, (int)fd, process});
    }
    return -errno;
}

/* An older kernel accepts the request for one thread, and then walks every process on the host. */
static bool kernel_iterates_one_thread(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "6.1") >= 0;
}

void socket_hold_reader_load(struct socket_hold_reader *reader)
{
    reader->has_tried_bpf = true;
    if (!kernel_iterates_one_thread() || !proc_shares_our_numbers(reader->proc_fd))
        return;
    libbpf_print_fn_t before = libbpf_set_print(NULL);
    reader->iterator = socket_files_bpf__open_and_load();
    libbpf_set_print(before);
}

static int iterate(const struct socket_hold_reader *reader, pid_t thread, uint32_t process,
                   struct socket_hold_list *holds)
{
    union bpf_iter_link_info scope = {.task.tid = thread};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &scope, .iter_info_len = sizeof(scope));
    AUTO_CLOSE int link_fd = bpf_link_create(bpf_program__fd(reader->iterator->progs.list_sockets),
                                             0, BPF_TRACE_ITER, &options);
    AUTO_CLOSE int fd = link_fd < 0 ? link_fd : bpf_iter_create(link_fd);
    if (fd < 0)
        return fd;
    uint32_t records[4096][2];
    for (ssize_t length; (length = read(fd, records, sizeof(records))) != 0;) {
        /* EAGAIN comes after a long run of descriptors that are not sockets. */
        if (length < 0 && errno != EAGAIN)
            return negative_errno();
        for (ssize_t i = 0; i < length / (ssize_t)sizeof(records[0]); i++)
            VEC_PUSH(holds, {records[i][0], (int)records[i][1], process});
    }
    return 0;
}

int socket_holds_read(struct socket_hold_reader *reader, int thread_fd, uint32_t process,
                      struct socket_hold_list *holds)
{
    AUTO_BUFFER struct buffer status = {0};
    int result = file_read_record(thread_fd, "status", &status);
    if (result < 0)
        return result;
    uint64_t slots = figure_find(buffer_text(&status), "FDSize").value;
    pid_t thread = figure_find(buffer_text(&status), "Pid").value;
    if (slots < SLOTS_WORTH_ITERATING || thread == 0)
        return read_links(thread_fd, process, holds);

    reader->slots_seen += slots;
    if (!reader->has_tried_bpf && reader->slots_seen >= SLOTS_WORTH_LOADING)
        socket_hold_reader_load(reader);
    size_t before = holds->count;
    if (reader->iterator && iterate(reader, thread, process, holds) == 0)
        return 0;
    holds->count = before;
    return read_links(thread_fd, process, holds);
}

void socket_hold_reader_close(struct socket_hold_reader *reader)
{
    if (reader->iterator)
        socket_files_bpf__destroy(TAKE_POINTER(reader->iterator));
}
