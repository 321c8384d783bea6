#include "trace/dump/lock_waits.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/worker.h"
#include "kernel/inroot.h"
#include "trace/own_frame.h"

#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SOURCE_MAX_BYTES (2 * MIB)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.[]"
#define NO_SOURCE "?"

enum {
    SOURCE_LINES_MAX = 32,
    /* A lock's own functions are among this many of the innermost. */
    LOCK_DEPTH = 6,
};

static bool matches_any(const char *text, const char *const *patterns)
{
    for (; text && *patterns; patterns++)
        if (fnmatch(*patterns, text, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool has_function(const struct stack *stack, const char *const *patterns)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (matches_any(stack->frames[i].function, patterns))
            return true;
    return false;
}

bool stack_accepts_connections(const struct stack *stack)
{
    return has_function(stack,
                        PATTERNS("accept", "accept4", "*Socket*.accept", "internal/poll.*.Accept"));
}

bool stack_takes_from_queue(const struct stack *stack)
{
    return has_function(stack, PATTERNS("*Queue.take", "*Queue.poll", "*Deque.take*", "Queue.get",
                                        "*mpsc*", "*mpmc*", "*Receiver*::recv*"));
}

bool stack_has_passed(const struct stack *stack, const struct frame *site)
{
    for (size_t i = 0; i < stack->depth; i++) {
        const struct frame *frame = &stack->frames[i];
        if (frame->function == site->function && frame->file == site->file &&
            (site->line ? frame->line > site->line : frame->address != site->address))
            return true;
    }
    return false;
}

struct short_text python_line_lock(const char *line)
{
    line += strspn(line, " \t");
    const char *name = text_after(line, "with ");
    size_t length = name ? strspn(name, NAME_CHARACTERS) : 0;
    if (!name || !name[length] || !strchr(":, ", name[length])) {
        const char *call = strstr(line, ".acquire(") ?: strstr(line, ".__enter__(") ?: line;
        for (name = call; name > line && strchr(NAME_CHARACTERS, name[-1]);)
            name--;
        length = (size_t)(call - name);
    }
    struct short_text lock = short_text_of("%.*s", (int)MIN(length, 40), name);
    /* A thread waits on these for work or for news. */
    if (matches_any(lock.text, PATTERNS("*sem*", "*wait*", "*event*", "*signal*")) &&
        !matches_any(lock.text, PATTERNS("*_lock", "*mutex*")))
        *lock.text = '\0';
    return lock;
}

struct source_line {
    const struct host *host;
    const struct process *process;
    const struct frame *frame;
};

static int read_source_line(void *context, struct buffer *reply)
{
    const struct source_line *wanted = context;
    AUTO_CLOSE int pid_fd = process_reopen(wanted->host->proc_fd, wanted->process);
    AUTO_CLOSE int root_fd = pid_fd < 0 ? pid_fd : file_open(pid_fd, "root", O_PATH);
    AUTO_BUFFER struct buffer source = {0};
    int result = root_fd < 0 ? root_fd
                             : inroot_read(root_fd, wanted->frame->file, SOURCE_MAX_BYTES, &source);
    const char *line = result < 0 || wanted->frame->line == 0 ? NULL : buffer_text(&source);
    for (uint32_t number = 1; line && number < wanted->frame->line; number++)
        line = text_after(strchrnul(line, '\n'), "\n");
    if (!line)
        return -ENOENT;
    AUTO_FREE char *alone = xasprintf("%.*s", (int)strcspn(line, "\n"), line);
    buffer_add_text(reply, python_line_lock(alone).text);
    return 0;
}

static const char *lock_in_source(struct lock_judge *judge, const struct process *process,
                                  const struct frame *frame)
{
    AUTO_FREE char *key = xasprintf("%s:%u", frame->file, frame->line);
    int64_t known = intern_find(&judge->lines, key, strlen(key));
    if (known >= 0 || judge->locks.count == SOURCE_LINES_MAX)
        return known >= 0 ? judge->locks.items[known] : "";
    AUTO_BUFFER struct buffer name = {0};
    int result =
        worker_run_one(read_source_line, &(struct source_line){judge->host, process, frame},
                       judge->host->timeout_usec, &name);
    intern(&judge->lines, key, strlen(key));
    string_list_add(&judge->locks, result < 0 ? NO_SOURCE : buffer_text(&name));
    return judge->locks.items[judge->locks.count - 1];
}

/* Queues, events, joins and idle pools are all made of locks, but within these modules. */
static bool is_python_idling(const struct frame *frame)
{
    return matches_any(frame->file, PATTERNS("*/concurrent/futures/*", "*/queues.py")) ||
           (matches_any(frame->file,
                        PATTERNS("*/threading.py", "*/multiprocess*/*", "*/billiard/*")) &&
            !text_ends_with(frame->function, "__enter__"));
}

static void judge_python(struct lock_judge *judge, const struct process *process,
                         const struct stack *stack, size_t first, struct lock_wait *wait)
{
    const struct frame *frame = &stack->frames[first];
    bool is_entering = text_ends_with(frame->function, "__enter__") && first + 1 < stack->depth;
    const struct frame *asker = is_entering ? frame + 1 : frame;
    if (!asker->file || is_python_idling(frame) || is_python_idling(asker))
        return;
    const char *name = lock_in_source(judge, process, asker);
    const struct stack native = {stack->frames, first, false};
    if (*name && !text_equal(name, NO_SOURCE))
        snprintf(wait->lock, sizeof(wait->lock), "the lock %s", name);
    else if (*name && has_function(&native, PATTERNS("PyThread_acquire_lock*")))
        strcpy(wait->lock, "a lock");
}

static void judge_go(const struct stack *stack, struct lock_wait *wait)
{
    for (size_t i = 0; i < stack->depth; i++) {
        const char *function = stack->frames[i].function;
        if (text_after(function, "sync.(*RWMutex)."))
            strcpy(wait->lock, "a sync.RWMutex");
        else if (text_after(function, "sync.(*Mutex)."))
            strcpy(wait->lock, "a sync.Mutex");
        else if (!text_after(function, "runtime.") && !text_after(function, "sync.runtime_") &&
                 !text_after(function, "internal/sync.")) {
            wait->is_for_pool = !*wait->lock && text_equal(function, "database/sql.(*DB).conn");
            return;
        }
    }
}

static void judge_java(const struct thread_label *label, struct lock_wait *wait)
{
    const char *held = strstr(label->waits_for, " that thread \"");
    if (!held && !matches_any(label->waits_for, PATTERNS("a *ReadWriteLock$*", "a *StampedLock")))
        return;
    size_t length = held ? (size_t)(held - label->waits_for) : strlen(label->waits_for);
    snprintf(wait->lock, sizeof(wait->lock), "%.*s", (int)length, label->waits_for);
    /* The class that a thread parks on is a detail of the lock's. */
    char *inner =
        text_after(wait->lock, "a java.util.concurrent.") ? strchr(wait->lock, '$') : NULL;
    if (inner)
        *inner = '\0';
    wait->holder_has_ended = held && !label->holder;
}

static void judge_native(const struct stack *stack, struct lock_wait *wait)
{
    /* A guessed frame can be what an earlier call left on the stack. */
    for (size_t i = 0; i < MIN(stack_first_guess(stack), LOCK_DEPTH); i++) {
        const char *function = stack->frames[i].function;
        if (matches_any(function, PATTERNS("*pthread_rwlock_*lock*", "std::*::read_contended",
                                           "std::*::write_contended")))
            strcpy(wait->lock, "a read-write lock");
        else if (matches_any(function, PATTERNS("*pthread_mutex_*lock*", "std::*::lock_contended")))
            strcpy(wait->lock, "a mutex");
        else if (matches_any(function, PATTERNS("__lll_lock_wait_private")))
            strcpy(wait->lock, "a lock inside the C library");
        else
            continue;
        /* Rust inlines a thread's whole function into one of its library's. */
        size_t next = i + 1;
        while (next < stack->depth &&
               matches_any(stack->frames[next].function, PATTERNS("std::*mutex*", "std::*rwlock*")))
            next++;
        if (text_after(function, "std::") && next < stack->depth)
            wait->site = &stack->frames[next];
    }
}

/* The JVM shows such a thread as runnable, and its own search for deadlocks misses it. */
static bool awaits_class(const struct stack *stack, size_t first_java)
{
    const struct stack native = {stack->frames, MIN(first_java, stack_first_guess(stack)), false};
    return has_function(&native, PATTERNS("InstanceKlass::initialize_impl")) &&
           !has_function(&native, PATTERNS("JavaCalls::*"));
}

/* A pool waits as an idle thread does, so only the name of its function tells. */
static bool borrows_connection(const struct frame *frame, const struct thread_label *label)
{
    bool is_go = text_equal(frame->language, "go");
    return (!is_go || matches_any(label->state, PATTERNS("chan *", "select", "sem*", "sync.*"))) &&
           matches_any(frame->function, PATTERNS("*pool*acquire", "*pool*borrow*", "*pool*checkout",
                                                 "*pool*get*conn*", "*borrow*conn*",
                                                 "*acquire*conn*", "*ConcurrentBag.borrow")) &&
           !matches_any(frame->function, PATTERNS("*thread*", "*task*", "*job*", "*work*"));
}

struct lock_wait lock_judge_stack(struct lock_judge *judge, const struct process *process,
                                  const struct stack *stack, const struct thread_label *label)
{
    struct lock_wait wait = {.site = stack_own_frame(stack)};
    size_t first = 0;
    while (first < stack->depth && text_equal(stack->frames[first].language, "native"))
        first++;
    const char *language = first < stack->depth ? stack->frames[first].language : NULL;
    if (text_equal(label->waits_for, "the GIL"))
        return wait;
    if (text_equal(language, "java") && awaits_class(stack, first))
        strcpy(wait.lock, "a class that another thread is initializing");
    else if (label->waits_for)
        judge_java(label, &wait);
    else if (text_equal(language, "go") && first == 0)
        judge_go(stack, &wait);
    else
        judge_native(stack, &wait);
    if (!*wait.lock && text_equal(language, "python"))
        judge_python(judge, process, stack, first, &wait);
    wait.is_for_pool |= !*wait.lock && wait.site && borrows_connection(wait.site, label);
    if (wait.is_for_pool)
        strcpy(wait.lock, "a connection from a pool");
    return wait;
}

void lock_judge_free(struct lock_judge *judge)
{
    intern_free(&judge->lines);
    string_list_free(&judge->locks);
}
