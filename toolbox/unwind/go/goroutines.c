/*
 * The goroutines of a process that goes on running. Each is read, then its stack, and then it is
 * read again: if it has not changed, the stack stood still in between.
 */
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "unwind/go/places.h"
#include "unwind/go/process.h"
#include "unwind/spaces.h"

enum {
    GOROUTINES_MAX = 4000000,
    BATCH_SIZE = 128,
    ATTEMPTS = 4,
    REASON_BYTES = 64,
    STRING_BYTES = 16,
};

enum {
    G_IDLE = 0,
    G_RUNNABLE = 1,
    G_RUNNING = 2,
    G_SYSCALL = 3,
    G_WAITING = 4,
    G_DEAD = 6,
    G_COPYSTACK = 8,
    G_PREEMPTED = 9,
    G_LEAKED = 10,
    G_DEAD_EXTRA = 11,
    G_BEING_SCANNED = 0x1000, /* added to one of the others */
};

/* All are words, so that two can be compared as bytes. */
struct goroutine {
    uint64_t id, status, wait_reason, start_pc;
    uint64_t stack_low, stack_high;
    uint64_t sp, pc, lr, syscall_sp, syscall_pc;
    uint64_t turns; /* counts the times that it stopped running */
};

struct address_list {
    VEC_OF(uint64_t);
};

struct listing {
    struct go_process *process;
    const struct go_layout *layout;
    struct task_sink *sink;
    struct intern_pool ids_on_threads;
    struct {
        VEC_OF(const struct go_on_thread *);
    } on_threads;
    uint64_t wait_reasons;
    char reasons[UINT8_MAX + 1][REASON_BYTES]; /* each is read when it is first needed */
    bool is_last_attempt;
    struct address_list moved;
};

struct reading {
    uint64_t address;
    struct goroutine goroutine;
    struct snapshot snapshot; /* empty, so the stack is read where it is */
    struct walk walk;
    const struct walk *on_thread; /* if it is set, it takes the place of the walk */
};

static uint64_t word_at(const char *bytes, uint64_t offset)
{
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof(word));
    return word;
}

/* False if it has ended. */
static bool read_goroutine(const struct listing *listing, uint64_t address, struct goroutine *out)
{
    const struct go_layout *layout = listing->layout;
    char g[GO_G_MAX_BYTES];
    if (!space_read(listing->process->space, address, g, layout->g_size))
        return false;
    *out = (struct goroutine){
        .id = word_at(g, layout->plan.g_goid),
        .status = (uint32_t)word_at(g, layout->g_atomicstatus) & ~(uint32_t)G_BEING_SCANNED,
        .wait_reason = (uint8_t)g[layout->g_waitreason],
        .start_pc = word_at(g, layout->g_startpc),
        .stack_low = word_at(g, GO_G_STACK_LOW),
        .stack_high = word_at(g, GO_G_STACK_HIGH),
        .sp = word_at(g, layout->plan.g_sched_sp),
        .pc = word_at(g, layout->plan.g_sched_pc),
        .lr = word_at(g, layout->plan.g_sched_lr),
        .syscall_sp = word_at(g, layout->plan.g_syscallsp),
        .syscall_pc = word_at(g, layout->g_syscallpc),
        .turns = (uint8_t)g[layout->g_tracking_seq],
    };
    return out->id != 0 && out->status != G_IDLE && out->status != G_DEAD &&
           out->status != G_DEAD_EXTRA && word_at(g, layout->g_sched_g) == address;
}

/* In the program's own words, so they fit its release. */
static const char *wait_reason(struct listing *listing, uint8_t number)
{
    char *text = listing->reasons[number];
    struct go_image spare;
    if (!*text && (!listing->wait_reasons ||
                   !go_image_string(go_data_of(listing->process, &spare),
                                    listing->wait_reasons + (uint64_t)number * STRING_BYTES, text,
                                    REASON_BYTES)))
        snprintf(text, REASON_BYTES, "waiting");
    return text;
}

/* NULL if the status is not one of Go's. */
static const char *state_of(struct listing *listing, const struct goroutine *goroutine, char *spare,
                            size_t size)
{
    static const char *const names[] = {
        [G_RUNNABLE] = "runnable",   [G_RUNNING] = "running",     [G_SYSCALL] = "syscall",
        [G_COPYSTACK] = "copystack", [G_PREEMPTED] = "preempted",
    };
    if (goroutine->status != G_WAITING && goroutine->status != G_LEAKED)
        return goroutine->status < ARRAY_LENGTH(names) ? names[goroutine->status] : NULL;
    const char *reason = wait_reason(listing, (uint8_t)goroutine->wait_reason);
    if (goroutine->status == G_WAITING)
        return reason;
    snprintf(spare, size, "%s (leaked)", reason);
    return spare;
}

/* Go's dump leaves out the runtime's own goroutines, but for those that run the program's code. */
static bool is_shown(struct go_process *process, const struct goroutine *goroutine,
                     const struct walk *walk)
{
    struct go_place start =
        go_place_at(process->binary, goroutine->start_pc - process->bias, false);
    if (start.call_count == 0)
        return true;
    const char *function = go_calls_of(process->binary, start)[start.call_count - 1].function;
    const char *name = text_after(function, "runtime.");
    if (!name || text_list_has("main corostart", " ", name))
        return true;
    if (!text_list_has("runfinq runFinalizers runCleanups", " ", name))
        return false;
    VEC_FOREACH (callee, walk) {
        if (!text_after(callee->frame.function, "runtime.") &&
            !text_after(callee->frame.function, "internal/"))
            return true;
    }
    return false;
}

/* The walk of a thread that had this goroutine in this state. Only that has the C frames. */
static const struct walk *walk_on_thread(const struct listing *listing,
                                         const struct goroutine *goroutine)
{
    int64_t number = intern_find(&listing->ids_on_threads, &goroutine->id, sizeof(goroutine->id));
    if (number < 0 || (goroutine->status != G_RUNNING && goroutine->status != G_SYSCALL))
        return NULL;
    const struct go_on_thread *thread = listing->on_threads.items[number];
    if (thread->syscall_sp != goroutine->syscall_sp || (thread->walk.is_cut && thread->syscall_sp))
        return NULL;
    return &thread->walk;
}

/* The walk is left empty if there is nowhere to start from. It keeps its memory. */
static void walk_goroutine(const struct listing *listing, struct reading *reading)
{
    const struct goroutine *goroutine = &reading->goroutine;
    struct walk *walk = &reading->walk;
    *walk = (struct walk){.space = listing->process->space,
                          .snapshot = &reading->snapshot,
                          .items = walk->items,
                          .capacity = walk->capacity};
    reading->on_thread = walk_on_thread(listing, goroutine);
    uint64_t sp = goroutine->syscall_sp ?: goroutine->sp;
    if (reading->on_thread || (goroutine->status == G_RUNNING && !goroutine->syscall_sp) ||
        goroutine->status == G_COPYSTACK || sp < goroutine->stack_low ||
        sp >= goroutine->stack_high)
        return;
    walk_return_to(walk, goroutine->syscall_sp ? goroutine->syscall_pc : goroutine->pc, sp);
#if !UNWIND_X86
    if (!goroutine->syscall_sp && goroutine->lr)
        walk_set(walk, REGISTER_LR, goroutine->lr);
#endif
    walk_run(walk);
}

static void report(struct listing *listing, struct reading *reading)
{
    if (!reading->on_thread) {
        struct goroutine now;
        if (!read_goroutine(listing, reading->address, &now))
            return;
        if (memcmp(&now, &reading->goroutine, sizeof(now)) != 0)
            reading->walk.count = 0;
        if (reading->walk.count == 0 && !listing->is_last_attempt) {
            VEC_PUSH(&listing->moved, reading->address);
            return;
        }
    }
    const struct walk *walk = reading->on_thread ?: &reading->walk;
    char spare[2 * REASON_BYTES];
    struct thread_label label = {.state =
                                     state_of(listing, &reading->goroutine, spare, sizeof(spare)),
                                 .turns = (uint32_t)reading->goroutine.turns};
    if (is_shown(listing->process, &reading->goroutine, walk))
        listing->sink->add(listing->sink, reading->goroutine.id, &label, walk);
}

/* Stacks share pages, which are cached, so every g must be read before any of the stacks. */
static void read_batch(struct listing *listing, struct reading *readings, const uint64_t *addresses,
                       size_t address_count)
{
    struct space *space = listing->process->space;
    size_t count = 0;
    space_forget_pages(space);
    for (size_t i = 0; i < address_count; i++) {
        readings[count].address = addresses[i];
        count += read_goroutine(listing, addresses[i], &readings[count].goroutine);
    }
    for (size_t i = 0; i < count; i++)
        walk_goroutine(listing, &readings[i]);
    space_forget_pages(space);
    for (size_t i = 0; i < count; i++)
        report(listing, &readings[i]);
}

/* The array is copied at once, because the collector frees it when a longer one takes its place. */
static bool read_addresses(struct go_process *process, struct address_list *list)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        space_forget_pages(process->space);
        struct go_slice all = go_all_goroutines(process);
        if (all.count > GOROUTINES_MAX)
            process->problem = "Only the first 4,000,000 goroutines are listed.";
        list->count = list->capacity = MIN(all.count, GOROUTINES_MAX);
        list->items = xreallocarray(list->items, list->count + 1, sizeof(*list->items));
        if (list->count > 0 &&
            space_read(process->space, all.items, list->items, list->count * sizeof(*list->items)))
            return true;
    }
    list->count = 0;
    return false;
}

void go_list_goroutines(void *state, const struct snapshot *threads, size_t thread_count,
                        struct task_sink *sink)
{
    struct go_process *process = state;
    const struct go_layout *layout = go_layout_of(process);
    if (!layout)
        return;
    struct address_list pending = {0};
    if (!read_addresses(process, &pending))
        process->problem = "The Go runtime's list of goroutines was not found.";
    if (sink->limit && pending.count > sink->limit) {
        pending.count = sink->limit;
        space_note_problem(process->space, "only its first %zu goroutines were read",
                           pending.count);
    }

    struct go_image spare;
    struct listing listing = {
        .process = process,
        .layout = layout,
        .sink = sink,
        .wait_reasons = go_find_wait_reasons(process->binary, go_data_of(process, &spare))};

    for (size_t i = 0; i < thread_count; i++) {
        const struct go_on_thread *noted = go_threads_find(&process->threads, threads[i].tid);
        if (noted && intern(&listing.ids_on_threads, &noted->goid, sizeof(noted->goid)) ==
                         listing.on_threads.count)
            VEC_PUSH(&listing.on_threads, noted);
    }

    AUTO_FREE struct reading *readings = xcalloc(BATCH_SIZE, sizeof(*readings));
    for (int attempt = 1; attempt <= ATTEMPTS; attempt++) {
        /* The shorter a batch is, the less time its goroutines have to move. */
        size_t size = attempt == 1 ? BATCH_SIZE : 1;
        listing.is_last_attempt = attempt == ATTEMPTS;
        for (size_t done = 0; done < pending.count; done += size)
            read_batch(&listing, readings, pending.items + done, MIN(size, pending.count - done));
        VEC_FREE(&pending);
        pending = listing.moved;
        listing.moved = (struct address_list){0};
    }
    for (size_t i = 0; i < BATCH_SIZE; i++)
        walk_free(&readings[i].walk);
    intern_free(&listing.ids_on_threads);
    VEC_FREE(&listing.on_threads);
}
