#include "base/backoff.h"

#include "base/units.h"
#include "base/vec.h"

#define FIRST_PAUSE_TIMEOUTS 4
#define PAUSE_MAX_USEC (60 * USEC_PER_SEC)
#define FORGET_USEC (10 * PAUSE_MAX_USEC)

/* The first list is sorted. New entries wait in the second, so that a batch costs one sort. */
static struct {
    VEC_OF(struct backoff);
} known, fresh;

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct backoff_key));
}

const struct backoff *backoff_find(struct backoff_key key, uint64_t now_usec)
{
    const struct backoff *found = VEC_SEARCH(&known, &key, compare_keys);
    return found && (found->worker || now_usec < found->until_usec) ? found : NULL;
}

void backoff_note_blocked(struct backoff blocked, uint64_t timeout_usec, uint64_t now_usec)
{
    struct backoff *entry = VEC_SEARCH(&known, &blocked.key, compare_keys) ?: VEC_ADD(&fresh);
    blocked.pause_usec =
        MIN(2 * entry->pause_usec ?: FIRST_PAUSE_TIMEOUTS * timeout_usec, PAUSE_MAX_USEC);
    blocked.until_usec = now_usec + blocked.pause_usec;
    *entry = blocked;
}

void backoff_note_answered(struct backoff_key key)
{
    struct backoff *entry = VEC_SEARCH(&known, &key, compare_keys);
    if (entry)
        *entry = (struct backoff){.key = key};
}

void backoff_note_reaped(pid_t worker)
{
    VEC_FOREACH (entry, &known)
        if (entry->worker == worker)
            entry->worker = 0;
}

void backoff_settle(uint64_t now_usec)
{
    VEC_FOREACH (entry, &known)
        if (entry->worker || (entry->pause_usec && now_usec < entry->until_usec + FORGET_USEC))
            VEC_PUSH(&fresh, *entry);
    VEC_SORT(&fresh, compare_keys);
    VEC_FREE(&known);
    known = fresh;
    memset(&fresh, 0, sizeof(fresh));
}
