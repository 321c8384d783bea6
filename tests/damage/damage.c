/*
 * Runs the unwinder's readers on a live process, and changes some of what they read. A runtime's
 * records are too large and too intricate for libFuzzer to invent, so this starts from real ones.
 * It is built with the sanitizers, and fails by their report or by its alarm.
 *
 * usage: damage HOST_PID ROUNDS [SEED]    prints how many frames it found and reads it changed
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/reply.h"
#include "unwind/resting.h"
#include "unwind/spaces.h"
#include "unwind/unwinder.h"

enum {
    ROUND_SECONDS_MAX = 60,
    ROUNDS_PER_ATTACH = 16,
    COPY_BYTES = 4 * MEMORY_PAGE_BYTES,
    REMEMBERED_WORDS = 256,
};

static uint64_t seed, one_in, damaged_reads;
/* Words that were read before. Many are pointers, which make cycles when they are put elsewhere. */
static uint64_t remembered[REMEMBERED_WORDS];

static uint64_t random_below(uint64_t limit)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (seed >> 24) % limit;
}

static void damage(void *bytes, size_t length)
{
    if (length == 0)
        return;
    size_t size = random_below(2) ? sizeof(uint64_t) : (size_t)1 << random_below(3);
    size = MIN(size, length);
    char *place = (char *)bytes + random_below(length / size) * size;
    uint64_t word = 0;
    memcpy(&word, place, size);
    remembered[random_below(REMEMBERED_WORDS)] = word;
    if (!one_in || random_below(one_in))
        return;
    const uint64_t choices[] = {0,
                                UINT64_MAX,
                                UINT64_MAX >> (65 - 8 * size),
                                UINT64_C(1) << (8 * size - 1),
                                random_below(64),
                                word ^ UINT64_C(1) << random_below(8 * size),
                                remembered[random_below(REMEMBERED_WORDS)],
                                remembered[random_below(REMEMBERED_WORDS)]};
    memcpy(place, &choices[random_below(ARRAY_LENGTH(choices))], size);
    damaged_reads++;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
__typeof__(space_read) __real_space_read, __wrap_space_read;
__typeof__(space_word) __real_space_word, __wrap_space_word;
__typeof__(walk_read) __real_walk_read, __wrap_walk_read;
__typeof__(module_read) __real_module_read, __wrap_module_read;
__typeof__(module_load) __real_module_load, __wrap_module_load;

bool __wrap_space_read(struct space *space, uint64_t address, void *bytes, size_t length)
{
    bool is_read = __real_space_read(space, address, bytes, length);
    damage(bytes, is_read ? length : 0);
    return is_read;
}

uint64_t __wrap_space_word(struct space *space, uint64_t address)
{
    uint64_t word = __real_space_word(space, address);
    damage(&word, sizeof(word));
    return word;
}

bool __wrap_walk_read(const struct walk *walk, uint64_t address, uint64_t *word)
{
    bool is_read = __real_walk_read(walk, address, word);
    damage(word, is_read ? sizeof(*word) : 0);
    return is_read;
}

bool __wrap_module_read(struct module *module, uint64_t address, void *bytes, size_t length)
{
    bool is_read = __real_module_read(module, address, bytes, length);
    damage(bytes, is_read ? length : 0);
    return is_read;
}

const void *__wrap_module_load(struct module *module, uint64_t address, uint64_t length)
{
    void *bytes = (void *)__real_module_load(module, address, length);
    for (uint64_t i = 0; bytes && i < length / 64; i++)
        damage(bytes, length);
    return bytes;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

struct subject {
    struct host host;
    struct process process;
    struct job_head job;
    int memory_fd;
    VEC_OF(struct resting_thread);
};

static int open_file(void *context, const struct file_request *request)
{
    const struct subject *subject = context;
    return process_file_open(&subject->host, &subject->job.image, request);
}

static pid_t inner_tid(const struct subject *subject, pid_t host_tid)
{
    AUTO_CLOSE int fd = proc_open(subject->host.proc_fd, host_tid);
    struct proc_status status;
    return fd >= 0 && proc_status_read(fd, &status) == 0 ? status.pids[status.pid_levels - 1] : 0;
}

/* As a sample, its capture is stack bytes too: pointers, but not the ones that it should hold. */
static void add_thread(const struct subject *subject, const struct resting_state *state,
                       enum capture_kind kind, struct buffer *request)
{
    static char copy[COPY_BYTES];
    struct snapshot thread = {.tid = inner_tid(subject, (pid_t)state->host_tid),
                              .registers = state->registers,
                              .thread_pointer = state->thread_pointer,
                              .is_sample = random_below(2),
                              .stack_start = state->registers.at[REGISTER_SP],
                              .capture_kind = kind};
    ssize_t length = thread.is_sample
                         ? pread(subject->memory_fd, copy, sizeof(copy), (off_t)thread.stack_start)
                         : 0;
    length = MAX(length, 0);
    REPLY_ADD(request, &thread);
    reply_add(request, copy, (size_t)length);
    reply_add(request, copy, random_below(MIN(length, CAPTURE_MAX_BYTES) / 8 + 1) * 8);
}

static size_t run_round(struct subject *subject, struct spaces *all, struct unwinder *unwinder)
{
    static struct capture_plan plan;
    size_t frames = 0;
    for (unsigned tasks = 0; tasks <= JOB_TASKS; tasks += JOB_TASKS) {
        AUTO_BUFFER struct buffer request = {0};
        AUTO_BUFFER struct buffer reply = {0};
        subject->job.flags = JOB_DUMP | JOB_MEASURE | tasks;
        REPLY_ADD(&request, &subject->job);
        VEC_FOREACH (thread, subject)
            add_thread(subject, &thread->state, plan.kind, &request);
        job_answer(all, &request, &reply);
        AUTO(unwind_result_free) struct unwind_result result = {0};
        if (unwinder_take_reply(unwinder, &reply, &result) < 0)
            abort();
        plan = result.plan;
        VEC_FOREACH (unwound, &result)
            frames += unwound->stack->depth;
    }
    return frames;
}

static bool open_subject(struct subject *subject, pid_t pid)
{
    if (host_open(&subject->host, USEC_PER_SEC, NULL) < 0)
        return false;
    AUTO_CLOSE int pid_fd = proc_open(subject->host.proc_fd, pid);
    AUTO(pid_list_free) struct pid_list tids = {0};
    if (pid_fd < 0 || process_read_quick(pid_fd, PROCESS_STATUS, 0, &subject->process) < 0 ||
        proc_list_threads(pid_fd, &tids) < 0)
        return false;
    subject->job = job_for_process(&subject->process, 0);
    subject->memory_fd = file_open(pid_fd, "mem", O_RDONLY);
    pid_list_normalize(&tids);
    VEC_FOREACH (tid, &tids)
        VEC_PUSH(subject, {.host_pid = pid, .state.host_tid = *tid});
    return true;
}

int main(int argc, char **argv)
{
    static struct subject subject;
    if (argc < 3 || !open_subject(&subject, (pid_t)strtol(argv[1], NULL, 10)))
        return 2;
    seed = argc > 3 ? strtoull(argv[3], NULL, 10) : 1;
    AUTO(resting_reader_close) struct resting_reader resting = {.host = &subject.host};
    AUTO(unwinder_close) struct unwinder unwinder = {0};
    const struct file_source files = {open_file, &subject};
    AUTO(spaces_close) struct spaces all = {.files = &files};
    size_t frames = 0;
    for (long round = 0, rounds = strtol(argv[2], NULL, 10); round < rounds; round++) {
        alarm(ROUND_SECONDS_MAX);
        /* What a language reads only once, at its start, is damaged in some rounds too. */
        if (round % ROUNDS_PER_ATTACH == 0) {
            spaces_forget_processes(&all);
            resting_read(&resting, subject.items, subject.count);
        }
        bool is_clean_start = round % (2 * ROUNDS_PER_ATTACH) == 0;
        one_in = is_clean_start ? 0 : UINT64_C(4) << random_below(10);
        frames += run_round(&subject, &all, &unwinder);
    }
    printf("%zu %" PRIu64 "\n", frames, damaged_reads);
    return 0;
}
