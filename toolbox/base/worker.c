#include "base/worker.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"

enum {
    /* With no job finished for this long, the remaining jobs get another worker. */
    STALL_MSEC = 20,
    /* How long a killed worker may take to die before it is left behind. */
    REAP_MSEC = 100,
    PARALLELISM_MAX = 8,
};

struct job_record {
    atomic_bool done;
    int result;
    bool is_paused;
    unsigned step, blocking_step; /* counted in calls of worker_publish() */
    pid_t worker;
    atomic_ullong offset; /* of the reply, in the replies file */
    atomic_ullong length;
};

/* Mapped by the caller and every worker. Workers take jobs from it, so none waits for another. */
struct scoreboard {
    atomic_size_t next_job;
    atomic_size_t jobs_done;
    atomic_size_t heartbeats;
    atomic_ullong reply_bytes;
    struct job_record jobs[];
};

struct pool {
    const struct worker_batch *batch;
    struct scoreboard *board;
    size_t board_size;
    int replies_fd;
    int finished[2]; /* the worker that completes the last job writes a byte to this pipe */
    pid_t workers[WORKERS_PER_SUBJECT_MAX];
    size_t worker_count;
    size_t workers_allowed;
};

struct straggler {
    pid_t pid;
    uint64_t subject;
};

/*
 * Workers that were killed and did not die, because the kernel does not interrupt their call. Only
 * the main thread starts workers, and a thread that merely waits must not touch its list.
 */
static _Thread_local struct straggler stragglers[WORKERS_MAX];
static _Thread_local size_t straggler_count;
/* In all batches: meanwhile() can run one of its own. */
static size_t running_count;

/* In a worker, the job that it is running. */
static struct pool *current_pool;
static struct job_record *current_record;

void worker_heartbeat(void)
{
    current_pool->board->heartbeats++;
}

static int store_reply(const struct buffer *reply)
{
    uint64_t offset = atomic_fetch_add(&current_pool->board->reply_bytes, reply->length);
    if (reply->length > 0 && pwrite(current_pool->replies_fd, reply->data, reply->length,
                                    (off_t)offset) != (ssize_t)reply->length)
        return -ENOMEM;
    /* In this order, a worker that is killed halfway leaves an empty reply, not a mixed one. */
    current_record->length = 0;
    current_record->offset = offset;
    current_record->length = reply->length;
    return 0;
}

int worker_publish(const struct buffer *reply)
{
    return ++current_record->step == current_record->blocking_step ? -ETIME : store_reply(reply);
}

static void run_job(struct pool *pool, size_t job, pid_t self, struct buffer *reply)
{
    current_pool = pool;
    current_record = &pool->board->jobs[job];
    if (current_record->done)
        return;
    current_record->worker = self;
    buffer_set_length(reply, 0);
    int result = pool->batch->run(pool->batch->context, job, reply);
    current_record->result = store_reply(reply) ?: result;
    current_record->done = true;
}

/* As fork(), with a negative errno. The child has `quiet_fd` as its stdin, stdout and stderr. */
static pid_t fork_worker(int quiet_fd)
{
    if (running_count + straggler_count >= WORKERS_MAX)
        return -EUSERS;
    pid_t parent = getpid();
    pid_t child = fork();
    running_count += child > 0;
    if (child != 0)
        return child < 0 ? negative_errno() : child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    /* A worker that is left behind must not hold a pipeline or the terminal open. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(quiet_fd, fd);
    return 0;
}

/* For one that has been killed. With no deadline, it is known not to be stuck. */
static void reap_or_leave(struct straggler worker, uint64_t deadline_usec)
{
    pid_t ended;
    while ((ended = waitpid(worker.pid, NULL, deadline_usec == NO_DEADLINE ? 0 : WNOHANG)) == 0 &&
           monotonic_usec() < deadline_usec)
        poll(NULL, 0, 1);
    if (ended <= 0)
        stragglers[straggler_count++] = worker;
    running_count--;
}

static _Noreturn void work(struct pool *pool)
{
    struct buffer reply = {0};
    pid_t self = getpid();
    size_t count = pool->batch->job_count;
    for (size_t job; (job = atomic_fetch_add(&pool->board->next_job, 1)) < count;) {
        run_job(pool, job, self, &reply);
        if (atomic_fetch_add(&pool->board->jobs_done, 1) + 1 == count)
            file_write_all(pool->finished[1], "", 1);
    }
    _exit(0);
}

static int start_worker(struct pool *pool)
{
    pid_t child =
        pool->worker_count < pool->workers_allowed ? fork_worker(pool->finished[0]) : -EUSERS;
    if (child < 0)
        return child;
    if (child == 0)
        work(pool);
    pool->workers[pool->worker_count++] = child;
    return 0;
}

static void await_jobs(struct pool *pool)
{
    size_t count = pool->batch->job_count;
    size_t seen_done = 0;
    size_t seen_heartbeats = 0;
    uint64_t progress_usec = monotonic_usec();
    while (seen_done < count && monotonic_usec() - progress_usec < pool->batch->timeout_usec) {
        /* Plain poll(): after Ctrl-C an applet still collects its last sample. */
        poll(&(struct pollfd){.fd = pool->finished[0], .events = POLLIN}, 1, STALL_MSEC);
        size_t done = pool->board->jobs_done;
        size_t heartbeats = pool->board->heartbeats;
        if (done > seen_done || heartbeats > seen_heartbeats) {
            seen_done = done;
            seen_heartbeats = heartbeats;
            progress_usec = monotonic_usec();
        } else if (pool->board->next_job < count) {
            start_worker(pool);
        }
    }
}

static void stop_workers(struct pool *pool)
{
    bool all_finished = pool->board->jobs_done == pool->batch->job_count;
    for (size_t i = 0; i < pool->worker_count; i++)
        kill(pool->workers[i], SIGKILL);
    uint64_t deadline = all_finished ? NO_DEADLINE : monotonic_usec() + REAP_MSEC * USEC_PER_MSEC;
    for (size_t i = 0; i < pool->worker_count; i++)
        reap_or_leave((struct straggler){pool->workers[i], pool->batch->subject}, deadline);
}

static bool is_listed(const void *fds, int fd)
{
    for (const int *listed = fds; *listed >= 0; listed++)
        if (*listed == fd)
            return true;
    return false;
}

pid_t worker_start_lasting(void (*run)(void *context), void *context, const int *kept_fds)
{
    int quiet[2];
    if (pipe2(quiet, O_CLOEXEC) < 0)
        return negative_errno();
    worker_reap();
    pid_t child = fork_worker(quiet[0]);
    if (child != 0) {
        close(quiet[0]);
        close(quiet[1]);
        return child;
    }
    /* Ctrl-C reaches the whole group, and the caller still needs this one for its last results. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    if (!kept_fds || file_close_others(is_listed, kept_fds) == 0)
        run(context);
    _exit(0);
}

void worker_stop_lasting(pid_t worker)
{
    kill(worker, SIGKILL);
    reap_or_leave((struct straggler){worker, 0}, monotonic_usec() + REAP_MSEC * USEC_PER_MSEC);
}

void worker_reap(void)
{
    /* After a fork they are the parent's children. Then waitpid() fails, and they are dropped. */
    for (size_t i = straggler_count; i-- > 0;) {
        if (waitpid(stragglers[i].pid, NULL, WNOHANG) == 0)
            continue;
        backoff_note_reaped(stragglers[i].pid);
        stragglers[i] = stragglers[--straggler_count];
    }
}

static struct backoff_key key_of(const struct worker_batch *batch, size_t job)
{
    return (struct backoff_key){batch->subject, (uintptr_t)batch->run,
                                batch->identify ? batch->identify(batch->context, job) : job};
}

/* Returns how many jobs are left to run. */
static size_t apply_pauses(struct pool *pool)
{
    const struct worker_batch *batch = pool->batch;
    size_t left = batch->job_count;
    if (!batch->subject)
        return left;
    for (size_t i = 0; i < straggler_count && pool->workers_allowed > 0; i++)
        pool->workers_allowed -= stragglers[i].subject == batch->subject;
    uint64_t now = monotonic_usec();
    for (size_t job = 0; job < batch->job_count; job++) {
        const struct backoff *pause = backoff_find(key_of(batch, job), now);
        if (!pause && pool->workers_allowed > 0)
            continue;
        struct job_record *record = &pool->board->jobs[job];
        record->is_paused = true;
        record->blocking_step = pool->workers_allowed > 0 ? pause->step : 0;
        record->result = -ETIME;
        record->done = record->blocking_step == 0;
        left -= record->done;
    }
    return left;
}

static void note_outcomes(const struct pool *pool)
{
    uint64_t now = monotonic_usec();
    for (size_t job = 0; job < pool->batch->job_count; job++) {
        const struct job_record *record = &pool->board->jobs[job];
        struct backoff blocked = {.key = key_of(pool->batch, job), .step = record->step};
        if (!record->done) {
            for (size_t i = 0; i < straggler_count; i++)
                if (stragglers[i].pid == record->worker)
                    blocked.worker = record->worker;
            backoff_note_blocked(blocked, pool->batch->timeout_usec, now);
        } else if (!record->is_paused) {
            backoff_note_answered(blocked.key);
        }
    }
    backoff_settle(now);
}

static void collect_replies(const struct pool *pool)
{
    AUTO_BUFFER struct buffer reply = {0};
    off_t stored = lseek(pool->replies_fd, 0, SEEK_END);
    for (size_t job = 0; job < pool->batch->job_count; job++) {
        const struct job_record *record = &pool->board->jobs[job];
        bool done = record->done;
        int result = done ? record->result : -ETIME;
        size_t length = record->length;
        buffer_set_length(&reply, 0);
        if (length == 0 || (length <= (size_t)MAX(stored, 0) &&
                            pread(pool->replies_fd, buffer_reserve(&reply, length), length,
                                  (off_t)record->offset) == (ssize_t)length))
            buffer_set_length(&reply, length);
        else
            result = -EIO;
        pool->batch->collect(pool->batch->context, job, result, &reply);
    }
}

static void pool_close(struct pool *pool)
{
    if (pool->board != MAP_FAILED)
        munmap(pool->board, pool->board_size);
    close_fd(&pool->replies_fd);
    close_fd(&pool->finished[0]);
    close_fd(&pool->finished[1]);
}

unsigned worker_parallelism(size_t job_count, size_t jobs_per_worker)
{
    cpu_set_t cpus;
    size_t usable = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
    return MIN(MIN(usable, PARALLELISM_MAX), job_count / jobs_per_worker);
}

int worker_run_batch(const struct worker_batch *batch)
{
    if (batch->job_count == 0)
        return 0;
    AUTO(pool_close)
    struct pool pool = {
        .batch = batch,
        .board_size = sizeof(struct scoreboard) + batch->job_count * sizeof(struct job_record),
        .replies_fd = -1,
        .finished = {-1, -1},
        .workers_allowed = WORKERS_PER_SUBJECT_MAX,
    };
    pool.board =
        mmap(NULL, pool.board_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pool.board == MAP_FAILED || pipe2(pool.finished, O_CLOEXEC) < 0)
        return negative_errno();
    pool.replies_fd = memfd_create("cgdbg-replies", MFD_CLOEXEC);
    if (pool.replies_fd < 0)
        return negative_errno();

    worker_reap();
    size_t left = apply_pauses(&pool);
    int result = left > 0 ? start_worker(&pool) : 0;
    if (result < 0)
        return result;
    for (size_t i = 1; i < MIN(batch->parallelism, left); i++)
        start_worker(&pool);
    if (batch->meanwhile)
        batch->meanwhile(batch->context);
    if (left > 0)
        await_jobs(&pool);
    stop_workers(&pool);
    if (batch->subject)
        note_outcomes(&pool);
    collect_replies(&pool);
    return 0;
}

struct single_job {
    int (*run)(void *context, struct buffer *reply);
    void *context;
    struct buffer *reply;
    int result;
};

static int run_single(void *context, size_t job, struct buffer *reply)
{
    (void)job;
    struct single_job *single = context;
    return single->run(single->context, reply);
}

static void collect_single(void *context, size_t job, int result, const struct buffer *reply)
{
    (void)job;
    struct single_job *single = context;
    single->result = result;
    buffer_add(single->reply, reply->data, reply->length);
}

int worker_run_one(int (*run)(void *context, struct buffer *reply), void *context,
                   uint64_t timeout_usec, struct buffer *reply)
{
    return worker_run_one_for(0, run, context, timeout_usec, reply);
}

int worker_run_one_for(uint64_t subject, int (*run)(void *context, struct buffer *reply),
                       void *context, uint64_t timeout_usec, struct buffer *reply)
{
    buffer_set_length(reply, 0);
    struct single_job single = {.run = run, .context = context, .reply = reply};
    int result = worker_run_batch(&(struct worker_batch){
        .job_count = 1,
        .timeout_usec = timeout_usec,
        .context = &single,
        .subject = subject,
        .run = run_single,
        .collect = collect_single,
    });
    return result < 0 ? result : single.result;
}
