/*
 * One thread dump, and two more while something still waits for the same lock. A goroutine's count
 * of turns has only 8 bits, so two looks could take a busy one for a stuck one.
 */
#include "evidence/places.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "collect/proc/wait_objects.h"
#include "evidence/gathering.h"
#include "trace/dump/lock_waits.h"
#include "trace/own_frame.h"

#define DUMP_MIN_USEC (1500 * USEC_PER_MSEC) /* that a dump may take, however short the window */
#define GAP_MIN_USEC (250 * USEC_PER_MSEC)

enum {
    LOOKS = 3,
    THREADS_MAX = 600,
    THREADS_SURVEYED_MAX = 20000,
    GOROUTINES_MAX = 20000,
    GOROUTINE_PLACES_MAX = 200,
};

/* A thread, or the goroutines that have one stack. */
struct sighting {
    const struct process *process;
    const struct stack *stack;
    const struct thread_label *label;
    const struct thread *thread;
    struct lock_wait wait;
    size_t count, lasting; /* and those that have waited for that lock since the first look */
    bool accepts_connections, takes_from_queue;
    struct figure place;
};

struct look {
    struct thread_dump dump;
    VEC_OF(struct sighting);
    const struct intern_pool *earlier; /* NULL at the first look */
    struct intern_pool waiters;
    struct lock_judge *judge;
};

static int compare_host_tids(const void *left, const void *right)
{
    const struct place_facts *a = left, *b = right;
    return COMPARE(figure_is_known(b->host_tid), figure_is_known(a->host_tid))
               ?: COMPARE(a->host_tid.value, b->host_tid.value);
}

const struct place_facts *places_find(const struct places_evidence *evidence,
                                      struct figure host_tid)
{
    const struct place_facts key = {.host_tid = host_tid};
    return figure_is_known(host_tid) ? VEC_SEARCH(&evidence->places, &key, compare_host_tids)
                                     : NULL;
}

/* With too many, those in unusual waits come first, and then the same share of each process. */
static size_t choose_threads(const struct target *target, const struct process_list *processes,
                             struct pid_list *chosen)
{
    VEC_FOREACH (process, processes) {
        AUTO_CLOSE int pid_fd = process_reopen(target->host->proc_fd, process);
        proc_list_threads(pid_fd, chosen);
    }
    size_t total = chosen->count;
    AUTO(wait_objects_free) struct wait_objects waits = {0};
    if (total > THREADS_MAX) {
        chosen->count = 0;
        wait_objects_collect(target, processes, THREADS_SURVEYED_MAX, &waits);
    }
    VEC_FOREACH (wait, &waits)
        if ((wait->kind >= WAIT_MUTEX || wait->kind == WAIT_SOCKET) &&
            chosen->count < THREADS_MAX / 2)
            VEC_PUSH(chosen, wait->host_tid);
    size_t step = total / (THREADS_MAX / 2) + 1;
    for (size_t i = 0; i < waits.count && chosen->count < THREADS_MAX; i += step)
        VEC_PUSH(chosen, waits.items[i].host_tid);
    pid_list_normalize(chosen);
    return total;
}

static void count_waiter(struct look *look, struct sighting *sighting, uint64_t id, uint32_t turns)
{
    sighting->count++;
    if (!*sighting->wait.lock)
        return;
    const struct frame *site = sighting->wait.site;
    AUTO_FREE char *key =
        xasprintf("%d %ju %u %u %u %s", sighting->process->host_pid, (uintmax_t)id, turns,
                  sighting->label->holder, site ? site->line : 0, site ? site->function : "");
    if (look->earlier && intern_find(look->earlier, key, strlen(key)) < 0)
        return;
    intern(&look->waiters, key, strlen(key));
    sighting->lasting++;
}

static void sight_all(struct look *look)
{
    VEC_FOREACH (thread, &look->dump) {
        if (!thread->stack || !thread->is_settled)
            continue;
        struct sighting *sighting = VEC_ADD(look);
        *sighting = (struct sighting){thread->wait.process, thread->stack, &thread->label,
                                      .thread = &thread->wait.thread};
        if (text_equal(thread->wait.system_call, "futex"))
            sighting->wait =
                lock_judge_stack(look->judge, sighting->process, thread->stack, &thread->label);
        count_waiter(look, sighting, (uint64_t)thread->wait.thread.host_tid, 0);
    }
    size_t first = look->count;
    AUTO(intern_free) struct intern_pool groups = {0};
    VEC_FOREACH (task, &look->dump.tasks) {
        const struct unwound *unwound = &task->unwound;
        const void *key[] = {task->process, unwound->stack, unwound->label.state};
        size_t index = first + intern(&groups, key, sizeof(key));
        if (index == look->count)
            VEC_PUSH(look, {task->process, unwound->stack, &unwound->label,
                            .wait = lock_judge_stack(look->judge, task->process, unwound->stack,
                                                     &unwound->label)});
        count_waiter(look, &look->items[index], unwound->task_id, unwound->label.turns);
    }
}

/* Without a record of the holder, it is whoever alone has got further in the same function. */
static struct sighting *find_holder(const struct look *look, const struct sighting *waiter)
{
    struct sighting *found = NULL;
    bool is_doubtful = false;
    VEC_FOREACH (other, look) {
        /* Forked workers can share a lock, to take turns at accepting. */
        bool may_hold = other->process == waiter->process ||
                        (other->accepts_connections && !waiter->label->holder);
        if (!may_hold || !other->thread != !waiter->thread)
            continue;
        if (waiter->label->holder) {
            if (other->thread && (uint32_t)other->thread->inner_tid == waiter->label->holder)
                return other;
        } else if (other != waiter && waiter->wait.site &&
                   stack_has_passed(other->stack, waiter->wait.site)) {
            if (other->accepts_connections || other->takes_from_queue)
                return other;
            is_doubtful |= found && found->stack != other->stack;
            found = other;
        }
    }
    /* Many of Rust's threads have the same function of its library, with their own code inlined. */
    return is_doubtful || (found && text_after(waiter->wait.site->function, "std::")) ? NULL
                                                                                      : found;
}

static struct figure flag_if(bool is_set)
{
    return is_set ? figure_of(1) : UNKNOWN_FIGURE;
}

static void add_place(struct places_evidence *evidence, struct sighting *sighting)
{
    if (figure_is_known(sighting->place))
        return;
    sighting->place = figure_of(evidence->places.count);
    struct place_facts *place = VEC_ADD(&evidence->places);
    *place = (struct place_facts){.pid = figure_of_pid(sighting->process->pid),
                                  .name = copy_of(sighting->label->name),
                                  .state = copy_of(sighting->label->state),
                                  .lock = sighting->lasting ? xstrdup(sighting->wait.lock) : NULL,
                                  .is_for_pool = flag_if(sighting->wait.is_for_pool),
                                  .holder_has_ended = flag_if(sighting->wait.holder_has_ended),
                                  .accepts_connections = flag_if(sighting->accepts_connections),
                                  .takes_from_queue = flag_if(sighting->takes_from_queue)};
    if (sighting->thread)
        place->host_tid = figure_of_pid(sighting->thread->host_tid);
    else
        place->goroutines = figure_of(sighting->lasting ?: sighting->count);
    /* A stack that ends in the C library says nothing about the program. */
    const struct frame *frame = stack_own_frame(sighting->stack);
    if (!frame || frame->is_unnamed ||
        (frame == sighting->stack->frames && text_equal(frame->language, "native")))
        return;
    place->function = xstrdup(frame->function);
    place->is_in_library = flag_if(frame_is_library(frame));
    place->file = copy_of(frame->file);
    place->line = frame->line ? figure_of(frame->line) : UNKNOWN_FIGURE;
}

static void keep_places(struct look *look, struct places_evidence *evidence)
{
    VEC_FOREACH (sighting, look) {
        sighting->accepts_connections = stack_accepts_connections(sighting->stack);
        sighting->takes_from_queue = stack_takes_from_queue(sighting->stack);
        if (sighting->thread)
            add_place(evidence, sighting);
    }
    size_t limit = evidence->places.count + GOROUTINE_PLACES_MAX;
    VEC_FOREACH (waiter, look) {
        if (!waiter->lasting || (!waiter->thread && evidence->places.count >= limit))
            continue;
        struct sighting *holder = waiter->wait.holder_has_ended ? NULL : find_holder(look, waiter);
        add_place(evidence, waiter);
        if (!holder)
            continue;
        add_place(evidence, holder);
        struct place_facts *place = &evidence->places.items[waiter->place.value];
        place->holder = holder->place;
        place->holder_is_guess = flag_if(!waiter->label->holder);
        place->holder_is_further_on =
            flag_if(waiter->wait.site && stack_has_passed(holder->stack, waiter->wait.site));
    }
    if (evidence->places.count >= limit && !evidence->problem)
        evidence->problem = xstrdup("its goroutines wait for locks in too many places to list");
    VEC_FOREACH (sighting, look)
        if (evidence->places.count < limit)
            add_place(evidence, sighting);
}

/* One that has ended, or runs another program by now, is no gap. */
static char *describe_gap(const struct thread_dump *dump)
{
    for (size_t i = 0; i < dump->processes->count; i++) {
        const struct process *process = &dump->processes->items[i];
        if (!dump->facts[i].problem)
            continue;
        AUTO_CLOSE int pid_fd = process_reopen(dump->target->host->proc_fd, process);
        struct proc_stat now;
        if (pid_fd >= 0 && proc_stat_read(pid_fd, &now) == 0 && !proc_has_exited(&now) &&
            now.start_stack == process->stat.start_stack)
            return xasprintf("PID %d: %s", process->pid, dump->facts[i].problem);
    }
    return NULL;
}

static void pause_between_looks(const struct gathering *gathering, int looks_left,
                                uint64_t look_usec)
{
    uint64_t now = monotonic_usec();
    uint64_t share =
        gathering->deadline_usec > now ? (gathering->deadline_usec - now) / looks_left : 0;
    gathering_pause(gathering, share > look_usec ? share - look_usec : 0);
    poll_until(NULL, 0, now + GAP_MIN_USEC);
}

static void gather(struct gathering *gathering, void *into)
{
    struct places_evidence *evidence = into;
    const char *problem;
    const struct process_list *processes = gathering_processes(gathering, &problem);
    AUTO(pid_list_free) struct pid_list tids = {0};
    size_t total = choose_threads(gathering->target, processes, &tids);
    AUTO(lock_judge_free) struct lock_judge judge = {.host = gathering->target->host};
    AUTO(intern_free) struct intern_pool earlier = {0};
    uint64_t first_usec = 0;
    for (int left = LOOKS - 1, is_last = false; !is_last; left--) {
        uint64_t began = monotonic_usec();
        const struct dump_limits limits = {&tids, GOROUTINES_MAX,
                                           MAX(began + DUMP_MIN_USEC, gathering->deadline_usec)};
        struct look look = {.earlier = first_usec ? &earlier : NULL, .judge = &judge};
        struct error err;
        if (thread_dump_take_within(&look.dump, gathering->target, processes, &limits, &err) < 0)
            evidence->problem = xstrdup(err.message);
        sight_all(&look);
        first_usec = first_usec ?: began;
        bool is_late = monotonic_usec() > gathering->deadline_usec &&
                       began >= first_usec + 2 * GAP_MIN_USEC && look.dump.tasks.count == 0;
        is_last = !left || !look.waiters.count || is_late || evidence->problem || interrupted();
        if (is_last) {
            evidence->watched_usec = figure_of(began - first_usec);
            evidence->problem = evidence->problem ?: copy_of(problem) ?: describe_gap(&look.dump);
            keep_places(&look, evidence);
            keep_thread_groups(&look.dump, &evidence->dump);
        }
        thread_dump_close(&look.dump);
        intern_free(&earlier);
        earlier = look.waiters;
        VEC_FREE(&look);
        if (!is_last)
            pause_between_looks(gathering, left, monotonic_usec() - began);
    }
    if (total > THREADS_MAX && !evidence->problem)
        evidence->problem =
            xasprintf("the stacks of only %zu of its %zu threads were read", tids.count, total);
}

DEFINE_EVIDENCE(places, .gather = gather, .is_mid_window = true, .is_deep = true,
                .is_inside_sandbox = true, .is_usable_in_part = true);
