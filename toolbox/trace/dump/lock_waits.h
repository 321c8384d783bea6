/* Tells a wait for a lock from an idle one, by a thread's or a goroutine's frames and label. */
#pragma once

#include "base/units.h"
#include "trace/dump/dump.h"

enum {
    LOCK_NAME_MAX = 320
};

struct lock_wait {
    char lock[LOCK_NAME_MAX]; /* such as "a sync.Mutex"; empty if it waits for none */
    const struct frame *site; /* that asks for it */
    bool is_for_pool;         /* it is not a lock, but one of a pool's connections */
    bool holder_has_ended;
};

/* Python's frames do not say what a line calls, so that is read from the source. */
struct lock_judge {
    const struct host *host;
    struct intern_pool lines; /* "FILE:LINE" */
    struct string_list locks; /* what each of those takes, as python_line_lock() gives it */
};

/* For a thread that is in futex(), or any goroutine. */
struct lock_wait lock_judge_stack(struct lock_judge *judge, const struct process *process,
                                  const struct stack *stack, const struct thread_label *label);
void lock_judge_free(struct lock_judge *judge);

/* The name of the lock that a line of Python takes; empty if it takes none. */
struct short_text python_line_lock(const char *line);

bool stack_accepts_connections(const struct stack *stack);
bool stack_takes_from_queue(const struct stack *stack);
/* Whether it is in the site's function, and as far as lines tell, beyond the site. */
bool stack_has_passed(const struct stack *stack, const struct frame *site);
