#include "collect/proc/thread_waits.h"

#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "kernel/syscall_names.h"
#include "unwind/resting.h"

enum {
    THREADS_PER_WORKER = 1000,
    WORKERS = 4,
};

struct reading {
    const struct target *target;
    struct thread_wait *const *waits;
    struct intern_pool *texts;
    /* A process's stat adds up all its threads, so to check it for each would be quadratic. */
    const struct process *opened;
    int pid_fd;
    bool has_native_calls;
};

static bool has_native_calls(int pid_fd, pid_t tid)
{
    AUTO_BUFFER struct buffer auxv = {0};
    return file_read(pid_fd, short_text_of("task/%d/auxv", tid).text, SMALL_FILE_MAX, &auxv) == 0 &&
           !syscall_abi_is_foreign(auxv.data, auxv.length);
}

static int open_thread(struct reading *reading, const struct thread_wait *wait)
{
    if (reading->opened != wait->process) {
        close_fd(&reading->pid_fd);
        reading->pid_fd = process_reopen(reading->target->host->proc_fd, wait->process);
        reading->opened = wait->process;
        reading->has_native_calls = false;
    }
    if (reading->pid_fd < 0)
        return reading->pid_fd;
    return file_open(reading->pid_fd, short_text_of("task/%d", wait->thread.host_tid).text,
                     O_PATH | O_DIRECTORY);
}

static void add_system_call(struct reading *reading, pid_t tid, const char *text,
                            struct buffer *reply)
{
    uint64_t number, sp = registers_of_syscall_file(text).at[REGISTER_SP];
    struct short_text name = {""};
    int call_number = -1;
    /* Otherwise it reads "running", or -1 for a thread that sleeps in a fault. */
    if (scan_u64(&text, &number) == 0) {
        call_number = (int)number;
        reading->has_native_calls =
            reading->has_native_calls || has_native_calls(reading->pid_fd, tid);
        const char *known = reading->has_native_calls ? syscall_name(number) : NULL;
        name = known ? short_text_of("%s", known) : short_text_of("#%d", (int)number);
    }
    reply_add_text(reply, name.text);
    REPLY_ADD(reply, &sp);
    REPLY_ADD(reply, &call_number);
}

static void add_kernel_stack(char *text, struct buffer *reply)
{
    AUTO_BUFFER struct buffer names = {0};
    for (char *line; text && (line = text_next_line(&text));) {
        const char *frame = text_after(strstr(line, "] ") ?: "", "] ") ?: line;
        buffer_add(&names, frame, strcspn(frame, "+"));
        buffer_add_char(&names, '\n');
    }
    reply_add_text(reply, buffer_text(&names));
}

static int read_wait(void *context, size_t job, struct buffer *reply)
{
    struct reading *reading = context;
    struct thread thread = reading->waits[job]->thread;
    AUTO_CLOSE int fd = open_thread(reading, reading->waits[job]);
    int result = fd < 0 ? fd : thread_read(reading->target, fd, &thread);
    if (result < 0)
        return result;
    REPLY_ADD(reply, &thread);
    AUTO_BUFFER struct buffer text = {0};
    if ((result = file_read_record(fd, "syscall", &text)) < 0)
        return result;
    add_system_call(reading, thread.host_tid, buffer_text(&text), reply);
    if ((result = file_read_record(fd, "stack", &text)) == 0)
        add_kernel_stack(text.data, reply);
    return result;
}

static void store_wait(void *context, size_t job, int result, const struct buffer *reply)
{
    struct reading *reading = context;
    struct thread_wait *wait = reading->waits[job];
    struct reply_reader reader = {.reply = reply};
    if (!REPLY_TAKE(&reader, &wait->thread)) {
        /* Its worker blocked, or never got to it. The thread's state can be read all the same. */
        AUTO_CLOSE int fd = open_thread(reading, wait);
        wait->is_gone =
            errno_is_gone(fd < 0 ? fd : thread_read(reading->target, fd, &wait->thread));
    }
    wait->system_call = intern_text(reading->texts, reply_take_text(&reader));
    wait->user_sp = 0;
    REPLY_TAKE(&reader, &wait->user_sp);
    REPLY_TAKE(&reader, &wait->call_number);
    wait->kernel_stack = intern_text(reading->texts, reply_take_text(&reader) ?: "");
    /* A kernel without CONFIG_STACKTRACE has no such file, which is not a thread that has gone. */
    wait->problem = wait->system_call || !errno_is_gone(result) ? result : 0;
    wait->problem_file = wait->system_call ? "stack" : "syscall";
}

int thread_waits_read(const struct target *target, struct thread_wait *const *waits, size_t count,
                      struct intern_pool *texts)
{
    struct reading reading = {target, waits, texts, .pid_fd = -1};
    int result = worker_run_batch(&(struct worker_batch){
        .job_count = count,
        .parallelism = MIN(WORKERS, 1 + count / THREADS_PER_WORKER),
        .timeout_usec = target->host->timeout_usec,
        .context = &reading,
        .run = read_wait,
        .collect = store_wait,
    });
    close_fd(&reading.pid_fd);
    return result;
}
