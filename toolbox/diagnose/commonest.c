#include "diagnose/commonest.h"

#include <ctype.h>

#include "base/intern.h"
#include "evidence/files.h"
#include "evidence/processes.h"
#include "evidence/sockets.h"
#include "evidence/threads.h"

/* A zeroed one is empty. */
struct counter {
    VEC_OF(size_t);
    struct intern_pool descriptions;
    size_t things, best;
};

static void counter_free(struct counter *counter)
{
    intern_free(&counter->descriptions);
    VEC_FREE(counter);
}

/* Of descriptions that fit as many things, the one that got there first wins. */
PRINTF_LIKE(2, 3) static void count_as(struct counter *counter, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    uint32_t number = intern(&counter->descriptions, buffer_text(&text), text.length + 1);
    if (number == counter->count)
        VEC_ADD(counter);
    if (++counter->items[number] > counter->items[counter->best])
        counter->best = number;
}

static bool describe_best(const struct counter *counter, const char *preface,
                          struct buffer *summary)
{
    size_t count = counter->count ? counter->items[counter->best] : 0;
    bool is_common = count >= 3 && count * 3 >= counter->things;
    if (is_common)
        buffer_printf(summary, "; %zu%s are %s", count, preface,
                      (const char *)counter->descriptions.items[counter->best].bytes);
    return is_common;
}

static void count_file(struct counter *exact, struct counter *loose, const char *name)
{
    const char *slash = strrchr(name, '/');
    if (name[0] == '/') {
        count_as(exact, "the file %s", name);
        count_as(loose, "files in %.*s", (int)MAX(slash - name, 1), name);
    } else if (text_after(name, "pipe:")) {
        count_as(exact, "pipes");
    } else {
        count_as(exact, "of the type %s", text_after(name, "anon_inode:") ?: name);
    }
}

void describe_commonest_descriptor(const struct inquiry *inquiry, struct figure pid,
                                   struct buffer *summary)
{
    AUTO(counter_free) struct counter exact = {0};
    AUTO(counter_free) struct counter loose = {0};
    VEC_FOREACH (process, &NOW(inquiry, processes)->processes)
        if (process->pid.value == pid.value)
            exact.things = loose.things = process->open_files.value;
    size_t others = exact.things;
    VEC_FOREACH (file, &NOW(inquiry, files)->files) {
        if (file->pid.value == pid.value && file->name) {
            count_file(&exact, &loose, file->name);
            others -= others > 0;
        }
    }
    VEC_FOREACH (socket, &NOW(inquiry, sockets)->sockets) {
        if (socket->pid.value != pid.value || !is_above_zero(socket->peer_port) ||
            !socket->peer_address)
            continue;
        bool is_ipv6 = strchr(socket->peer_address, ':');
        count_as(&exact, "connections to %s%s%s:%s", is_ipv6 ? "[" : "", socket->peer_address,
                 is_ipv6 ? "]" : "", COUNT(socket->peer_port));
        count_as(&loose, "connections on its port %s", COUNT(socket->local_port));
    }
    if (!describe_best(&exact, "", summary) && !describe_best(&loose, "", summary) &&
        others * 2 > exact.things && !NOW(inquiry, files)->files_problem &&
        NOW(inquiry, files)->files.count > 0)
        buffer_add_text(summary, "; most are sockets");
}

/* A pool numbers its threads, and that is all that differs between their names. */
static char *without_numbers(const char *name)
{
    struct buffer text = {0};
    for (const char *at = name; *at; at++)
        if (!isdigit((unsigned char)*at))
            buffer_add_char(&text, *at);
        else if (!isdigit((unsigned char)at[1]))
            buffer_add_char(&text, 'N');
    return buffer_take(&text);
}

void describe_commonest_task(const struct inquiry *inquiry, bool only_new, struct buffer *summary)
{
    AUTO(counter_free) struct counter counter = {0};
    VEC_FOREACH (thread, &NOW(inquiry, threads)->threads) {
        if (only_new && threads_find_same(EARLIER(inquiry, threads), thread))
            continue;
        counter.things++;
        const char *comm = thread->comm ?: "?", *process = comm_of(inquiry, thread->pid);
        AUTO_FREE char *pattern = without_numbers(comm);
        if (thread->tid.value == thread->pid.value)
            count_as(&counter, "%s named %s",
                     text_equal(thread->state, "Z") ? "zombies" : "processes", comm);
        else if (text_equal(comm, process))
            count_as(&counter, "threads of PID %s (%s)", COUNT(thread->pid), process);
        else
            count_as(&counter, "threads named %s of PID %s (%s)", pattern, COUNT(thread->pid),
                     process);
    }
    describe_best(&counter, only_new ? " of the new ones" : "", summary);
}
