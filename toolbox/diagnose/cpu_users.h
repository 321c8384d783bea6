/* The threads that used a CPU in the window, and whether a quota held them back. */
#pragma once

#include "diagnose/rule.h"
#include "evidence/threads.h"

enum {
    THROTTLED_WARNING_PCT = 5 /* of periods */
};

/* For a level of inquiry->moved. */
bool is_held_back(const struct inquiry *inquiry, const struct cpu_level *level);

struct cpu_user {
    const struct thread_facts *thread;
    double used_pct;   /* of one CPU */
    double wanted_pct; /* with the time that it waited for one */
};

/* The busiest first. */
struct cpu_users {
    VEC_OF(struct cpu_user);
};

struct cpu_users cpu_users_of(const struct inquiry *inquiry);

static inline void cpu_users_free(struct cpu_users *users)
{
    VEC_FREE(users);
}
