#include "unwind/resting.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "kernel/procfs.h"
#include "resting.skel.h"

struct reading {
    const struct host *host;
    struct resting_thread *threads;
};

struct registers registers_of_syscall_file(const char *text)
{
    struct registers registers = {0};
    const char *pc = strrchr(text, ' ');
    const char *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;
    if (!sp)
        return registers;
    registers.at[REGISTER_SP] = strtoull(sp, NULL, 16);
    registers.at[REGISTER_PC] = strtoull(pc, NULL, 16);
    registers.known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
    return registers;
}

/* `syscall` takes the lock that execve() holds, so it can block. */
static int read_files(void *context, size_t job, struct buffer *reply)
{
    const struct reading *reading = context;
    struct resting_state state = reading->threads[job].state;
    AUTO_CLOSE int fd =
        file_open(reading->host->proc_fd,
                  short_text_of("%d/task/%u", reading->threads[job].host_pid, state.host_tid).text,
                  O_PATH | O_DIRECTORY);
    AUTO_BUFFER struct buffer call = {0};
    AUTO_BUFFER struct buffer status = {0};
    int result = fd < 0 ? fd
                        : file_read_record(fd, "syscall", &call)
                              ?: file_read_record(fd, "status", &status);
    if (result < 0)
        return result;
    state.registers = registers_of_syscall_file(buffer_text(&call));
    state.is_running = !state.registers.known;
    state.switch_count = figure_find(status.data, "voluntary_ctxt_switches").value +
                         figure_find(status.data, "nonvoluntary_ctxt_switches").value;
    REPLY_ADD(reply, &state);
    return 0;
}

static void store_files(void *context, size_t job, int result, const struct buffer *reply)
{
    struct resting_thread *thread = &((struct reading *)context)->threads[job];
    thread->is_read =
        result == 0 && REPLY_TAKE(&(struct reply_reader){.reply = reply}, &thread->state);
}

static void load_iterator(struct resting_reader *reader, size_t process_capacity)
{
    reader->has_tried_bpf = true;
    if (!proc_shares_our_numbers(reader->host->proc_fd))
        return;
    libbpf_print_fn_t before = libbpf_set_print(NULL);
    reader->iterator = resting_bpf__open();
    if (reader->iterator &&
        (bpf_map__set_max_entries(reader->iterator->maps.wanted, process_capacity) < 0 ||
         resting_bpf__load(reader->iterator) < 0 || resting_bpf__attach(reader->iterator) < 0))
        resting_reader_close(reader);
    libbpf_set_print(before);
}

static int compare_with_tid(const void *tid, const void *thread)
{
    return COMPARE(*(const __u32 *)tid, ((const struct resting_thread *)thread)->state.host_tid);
}

static int iterate(struct resting_reader *reader, struct resting_thread *threads, size_t count)
{
    int result = 0, wanted = bpf_map__fd(reader->iterator->maps.wanted);
    for (size_t i = 0; i < count && result == 0; i++)
        if (i == 0 || threads[i].host_pid != threads[i - 1].host_pid)
            result = bpf_map_update_elem(wanted, &threads[i].host_pid, &(uint32_t){1}, BPF_ANY);
    AUTO_CLOSE int fd =
        result ?: bpf_iter_create(bpf_link__fd(reader->iterator->links.list_registers));
    if (fd < 0)
        return fd;
    struct resting_state states[64];
    for (ssize_t length; (length = read(fd, states, sizeof(states))) != 0;) {
        /* EAGAIN comes after a long run of tasks that are not wanted. */
        if (length < 0 && errno != EAGAIN)
            return negative_errno();
        for (ssize_t i = 0; i < length / (ssize_t)sizeof(*states); i++) {
            struct resting_thread *thread =
                bsearch(&states[i].host_tid, threads, count, sizeof(*threads), compare_with_tid);
            if (thread)
                *thread = (struct resting_thread){thread->host_pid, states[i], true};
        }
    }
    return 0;
}

void resting_read(struct resting_reader *reader, struct resting_thread *threads, size_t count)
{
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        threads[i].is_read = false;
    if (!reader->has_tried_bpf)
        load_iterator(reader, count);
    if (reader->iterator && iterate(reader, threads, count) == 0)
        return;
    resting_reader_close(reader);
    worker_run_batch(&(struct worker_batch){
        .job_count = count,
        .timeout_usec = reader->host->timeout_usec,
        .context = &(struct reading){reader->host, threads},
        .run = read_files,
        .collect = store_files,
    });
}

void resting_reader_close(struct resting_reader *reader)
{
    if (reader->iterator)
        resting_bpf__destroy(TAKE_POINTER(reader->iterator));
}

bool resting_is_unmoved(const struct resting_thread *before, const struct resting_thread *after)
{
    return before->is_read && after->is_read && !before->state.is_running &&
           !after->state.is_running && before->state.switch_count == after->state.switch_count;
}
