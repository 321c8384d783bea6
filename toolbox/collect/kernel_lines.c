#include "collect/kernel_lines.h"

#include <signal.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "container/members.h"

/* For a runtime to write down an exit, and for a core dump. */
#define LAG_USEC (2 * USEC_PER_SEC)

enum {
    CLOCK_DRIFT_DIVISOR = 20000, /* 50 parts in a million, of the time since boot */
    FULL_ID_LENGTH = 64,
};

bool kernel_line_is_within(const struct kernel_line *line, struct figure from_usec,
                           struct figure to_usec)
{
    uint64_t time = kernel_time_to_realtime(line->uptime_usec);
    uint64_t margin = LAG_USEC + line->uptime_usec / CLOCK_DRIFT_DIVISOR;
    return time + margin >= from_usec.value &&
           (!figure_is_known(to_usec) || time <= to_usec.value + margin);
}

static void add_name(struct string_list *names, const char *name, size_t length)
{
    AUTO_FREE char *comm = xstrndup(name, MIN(length, sizeof((struct kernel_line){0}.comm) - 1));
    if (*comm && !string_list_contains(names, comm))
        VEC_PUSH(names, TAKE_POINTER(comm));
}

/* A shell or an init often starts the program that one of its arguments names. */
static void add_command_names(struct string_list *names, const char *command)
{
    AUTO_FREE char *words = xstrdup(command ?: "");
    for (char *cursor = words, *word; (word = text_next_word(&cursor));)
        if (word == words || strchr(word, '/'))
            add_name(names, basename(word), strlen(basename(word)));
}

static void learn_members(struct kernel_lines_reader *reader)
{
    const struct target *target = reader->target;
    AUTO(pid_list_free) struct pid_list members = {0};
    if (reader->knows_members)
        return;
    reader->knows_members = true;
    reader->threads.count = 0;
    add_command_names(&reader->names, target->container.command);
    if (container_is_live(&target->container))
        members_list(target, &members, NULL);
    VEC_FOREACH (pid, &members) {
        AUTO_CLOSE int pid_fd = proc_open(target->host->proc_fd, *pid);
        struct proc_stat stat;
        if (pid_fd >= 0 && proc_stat_read(pid_fd, &stat) == 0)
            add_name(&reader->names, stat.comm, strlen(stat.comm));
        proc_list_threads(pid_fd, &reader->threads);
    }
    pid_list_normalize(&reader->threads);
}

/* Whether the thread that has the line's PID now had it then. */
static bool is_still_there(const struct host *host, const struct kernel_line *line)
{
    AUTO_CLOSE int pid_fd = proc_open(host->proc_fd, line->host_pid);
    struct proc_stat stat;
    return pid_fd >= 0 && proc_stat_read(pid_fd, &stat) == 0 && !proc_has_exited(&stat) &&
           text_equal(stat.comm, line->comm) &&
           ticks_to_usec(stat.start_ticks) <= line->uptime_usec + LAG_USEC;
}

/* It came as the run ended, with a signal that such a line goes with. */
static bool fits_ending(const struct container *ended, const struct kernel_line *line)
{
    int signal = signal_of_exit_status(ended->exit_status);
    uint64_t time = kernel_time_to_realtime(line->uptime_usec), end = ended->finished_usec.value;
    bool is_fault = signal == SIGSEGV || signal == SIGILL || signal == SIGBUS || signal == SIGFPE ||
                    signal == SIGTRAP;
    return (line->event == KERNEL_FAULT ? is_fault
                                        : signal == SIGSYS && strstr(line->text, " sig=31 ")) &&
           time + LAG_USEC >= end && time <= end + 100 * USEC_PER_MSEC;
}

static struct figure first_moment_of(const struct container *container)
{
    const struct container *first = container->previous ?: container;
    if (figure_is_known(first->created_usec) || !container->start_ticks)
        return first->created_usec;
    return container_process_start_usec(container);
}

static enum tie tie_by_process(struct kernel_lines_reader *reader, const struct kernel_line *line)
{
    const struct container *container = &reader->target->container;
    const struct container *ended = container_last_ended(container);
    bool is_live = container_is_live(container);
    if (!line->host_pid || (container->never_started && !container->previous) ||
        !kernel_line_is_within(line, first_moment_of(container),
                               is_live ? UNKNOWN_FIGURE : container->finished_usec))
        return TIE_NONE;
    learn_members(reader);
    if (is_still_there(reader->target->host, line))
        return pid_list_contains(&reader->threads, line->host_pid) ? TIE_CERTAIN : TIE_NONE;
    if (ended && ended->last_host_pid == line->host_pid)
        return TIE_CERTAIN;
    return string_list_contains(&reader->names, line->comm) || (ended && fits_ending(ended, line))
               ? TIE_PROBABLE
               : TIE_NONE;
}

static bool names_id(const char *path, const struct container *container)
{
    const char *id = container ? container->id : NULL;
    const char *found = id && strlen(id) == FULL_ID_LENGTH ? strstr(path, id) : NULL;
    return found && !(found - path > 7 && text_after(found - 7, "conmon-"));
}

static enum tie tie_by_cgroup(const struct target *target, const struct kernel_line *line)
{
    const struct container *container = &target->container;
    AUTO_FREE char *path = xstrndup(line->text + line->cgroup_start, line->cgroup_length);
    const char *own =
        target->cgroups.of[line->event == KERNEL_OOM_SUMMARY ? CGROUP_MEMORY : CGROUP_PIDS];
    if (names_id(path, container) || names_id(path, container->previous))
        return TIE_CERTAIN;
    /* A cgroup that is named after its container may have been another's before. */
    if (own && path_is_within(path, own))
        return kernel_line_is_within(line, first_moment_of(container), UNKNOWN_FIGURE)
                   ? TIE_CERTAIN
                   : TIE_PROBABLE;
    return !container_is_live(container) && text_equal(basename(path), container->id) ? TIE_PROBABLE
                                                                                      : TIE_NONE;
}

static void consider(struct kernel_lines_reader *reader, const struct kernel_line *line,
                     struct own_kernel_lines *lines)
{
    enum tie tie = TIE_NONE;
    if (line->event == KERNEL_OOM_BEGIN || line->event == KERNEL_OOM_USAGE) {
        reader->report.count *= line->event == KERNEL_OOM_USAGE && reader->report.count == 1;
        VEC_PUSH(&reader->report, {.line = *line});
    } else if (line->event == KERNEL_OOM_SUMMARY) {
        tie = tie_by_cgroup(reader->target, line);
        VEC_FOREACH (earlier, &reader->report)
            if (tie != TIE_NONE)
                VEC_PUSH(lines, {earlier->line, tie == TIE_CERTAIN});
        reader->report.count = 0;
        reader->victim = line->host_pid;
        reader->victim_tie = tie;
    } else if (line->event == KERNEL_OOM_VICTIM && line->host_pid == reader->victim) {
        tie = reader->victim_tie;
    } else if (line->event == KERNEL_ABOUT_CGROUP) {
        tie = tie_by_cgroup(reader->target, line);
    } else if (line->event != KERNEL_OTHER) {
        /* Also a victim whose summary was left out, since the kernel limits those. */
        tie = tie_by_process(reader, line);
    }
    if (tie != TIE_NONE)
        VEC_PUSH(lines, {*line, tie == TIE_CERTAIN});
}

int kernel_lines_open(struct kernel_lines_reader *reader, const struct target *target,
                      struct error *err)
{
    *reader =
        (struct kernel_lines_reader){.target = target, .fd = kernel_log_open(target->host, err)};
    return MIN(reader->fd, 0);
}

int kernel_lines_read(struct kernel_lines_reader *reader, struct own_kernel_lines *lines,
                      struct error *err)
{
    struct kernel_line line;
    int result;
    reader->knows_members = false;
    while ((result = kernel_log_next(reader->fd, &line)) > 0) {
        reader->oldest_usec = reader->oldest_usec ?: kernel_time_to_realtime(line.uptime_usec);
        consider(reader, &line, lines);
    }
    return result < 0 ? error_system(err, result, "cannot read the kernel's log") : 0;
}

void own_kernel_lines_free(struct own_kernel_lines *lines)
{
    VEC_FREE(lines);
}

void kernel_lines_close(struct kernel_lines_reader *reader)
{
    if (reader->target)
        close_fd(&reader->fd);
    own_kernel_lines_free(&reader->report);
    pid_list_free(&reader->threads);
    string_list_free(&reader->names);
}
