#include "kernel/file_locks.h"

#include <stdio.h>

#include "base/text.h"

/* "3: -> FLOCK  ADVISORY  WRITE 1234 fe:00:5678 0 EOF" */
bool file_lock_parse(const char *line, struct file_lock *lock)
{
    char copy[256], *cursor = copy, *words[8] = {0};
    snprintf(copy, sizeof(copy), "%s", line);
    *lock = (struct file_lock){0};
    size_t count = 0;
    for (char *word; count < ARRAY_LENGTH(words) && (word = text_next_word(&cursor));) {
        if (text_equal(word, "->"))
            lock->is_waiting = true;
        else
            words[count++] = word;
    }
    const char *inode = count == ARRAY_LENGTH(words) ? strrchr(words[5], ':') : NULL;
    if (!inode || parse_u64(inode + 1, &lock->inode) < 0 || parse_u64(words[6], &lock->start) < 0)
        return false;
    snprintf(lock->type, sizeof(lock->type), "%s", words[1]);
    if (parse_pid(words[4], &lock->pid) < 0)
        lock->pid = 0;
    return true;
}

bool file_lock_find_blocker(char *text, pid_t waiter, uint64_t inode, struct file_lock *blocker)
{
    struct file_lock held = {0}, lock;
    bool is_found = false;
    for (char *line; text && (line = text_next_line(&text));) {
        if (!file_lock_parse(line, &lock))
            held = (struct file_lock){0};
        else if (!lock.is_waiting)
            held = lock;
        /* A waiter with no PID is only the answer if none has this one's. */
        else if (lock.inode == inode && held.inode == inode && (!lock.pid || lock.pid == waiter)) {
            *blocker = held;
            is_found = true;
            if (lock.pid)
                break;
        }
    }
    return is_found;
}

bool file_lock_is_listed(char *fdinfo, const struct file_lock *lock)
{
    struct file_lock listed;
    for (char *line; fdinfo && (line = text_next_line(&fdinfo));) {
        const char *rest = text_after(line, "lock:\t");
        if (rest && file_lock_parse(rest, &listed) && text_equal(listed.type, lock->type) &&
            listed.inode == lock->inode && listed.start == lock->start && listed.pid == lock->pid)
            return true;
    }
    return false;
}
