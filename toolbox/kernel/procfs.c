#include "kernel/procfs.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

enum {
    STAT_FIRST_NUMBER = 4, /* fields count from 1, as in proc(5); 3 is the state */
    STAT_LAST_NUMBER = 39,
};

static int scan_stat_numbers(const char *cursor, uint64_t *fields)
{
    for (int i = STAT_FIRST_NUMBER; i <= STAT_LAST_NUMBER; i++) {
        if (*cursor++ != ' ')
            return -EBADMSG;
        bool negative = *cursor == '-';
        cursor += negative;
        if (scan_u64(&cursor, &fields[i]) < 0)
            return -EBADMSG;
        if (negative)
            fields[i] = 0 - fields[i];
    }
    return 0;
}

int proc_stat_parse(const char *text, struct proc_stat *stat)
{
    /* The name may hold spaces, newlines and parentheses, but no later field holds a ")". */
    const char *name = strchr(text, '(');
    const char *name_end = strrchr(text, ')');
    uint64_t pid;
    uint64_t field[STAT_LAST_NUMBER + 1];
    if (!name || !name_end || name_end < name || name_end[1] != ' ' || !name_end[2] ||
        scan_u64(&text, &pid) < 0 || scan_stat_numbers(name_end + 3, field) < 0)
        return -EBADMSG;

    *stat = (struct proc_stat){
        .pid = (pid_t)pid,
        .state = name_end[2],
        .ppid = (pid_t)field[4],
        .process_group = (pid_t)field[5],
        .session = (pid_t)field[6],
        .tty = (int)field[7],
        .tty_process_group = (pid_t)field[8],
        .flags = (unsigned)field[9],
        .minor_faults = field[10],
        .major_faults = field[12],
        .user_ticks = field[14],
        .system_ticks = field[15],
        .children_user_ticks = field[16],
        .children_system_ticks = field[17],
        .priority = (int)field[18],
        .nice = (int)field[19],
        .threads = (int)field[20],
        .start_ticks = field[22],
        .virtual_bytes = field[23],
        .rss_pages = field[24],
        .start_code = field[26],
        .start_stack = field[28],
        .processor = (int)field[39],
    };
    memcpy(stat->comm, name + 1, MIN((size_t)(name_end - name - 1), sizeof(stat->comm) - 1));
    return 0;
}

int proc_stat_read(int pid_fd, struct proc_stat *stat)
{
    AUTO_BUFFER struct buffer text = {0};
    return file_read_record(pid_fd, "stat", &text) ?: proc_stat_parse(text.data, stat);
}

static size_t scan_status_line(const char *text, const char *key, uint64_t *numbers, size_t most)
{
    const char *cursor = text_find_key(text, key);
    size_t count = 0;
    while (cursor && count < most && scan_u64(&cursor, &numbers[count]) == 0)
        count++;
    return count;
}

int proc_status_parse(const char *text, struct proc_status *status)
{
    /* The kernel escapes newlines in Name, so a process cannot forge one of these lines. */
    uint64_t tgid, uids[2], gids[2], pids[PID_LEVELS_MAX];
    /* A kernel without PID namespaces has no NSpid. */
    size_t levels = scan_status_line(text, "NSpid", pids, PID_LEVELS_MAX)
                        ?: scan_status_line(text, "Pid", pids, 1);
    if (levels == 0 || scan_status_line(text, "Tgid", &tgid, 1) != 1 ||
        scan_status_line(text, "Uid", uids, 2) != 2 || scan_status_line(text, "Gid", gids, 2) != 2)
        return -EBADMSG;

    *status = (struct proc_status){
        .tgid = (pid_t)tgid,
        .uid = (uid_t)uids[0],
        .effective_uid = (uid_t)uids[1],
        .gid = (gid_t)gids[0],
        .effective_gid = (gid_t)gids[1],
        .pid_levels = levels,
        .virtual_bytes = figure_find(text, "VmSize").value * KIB,
        .rss_bytes = figure_find(text, "VmRSS").value * KIB,
        .peak_rss_bytes = figure_find(text, "VmHWM").value * KIB,
        .swap_bytes = figure_find(text, "VmSwap").value * KIB,
        .locked_bytes = figure_find(text, "VmLck").value * KIB,
    };
    for (size_t i = 0; i < levels; i++)
        status->pids[i] = (pid_t)pids[i];
    return 0;
}

int proc_status_read(int pid_fd, struct proc_status *status)
{
    AUTO_BUFFER struct buffer text = {0};
    return file_read_record(pid_fd, "status", &text) ?: proc_status_parse(text.data, status);
}

static bool thread_has_exited(const struct proc_stat *stat)
{
    return stat->state == 'Z' || stat->state == 'X';
}

bool proc_has_exited(const struct proc_stat *stat)
{
    return thread_has_exited(stat) && stat->threads <= 1;
}

uint64_t ticks_to_usec(uint64_t ticks)
{
    return ticks * (USEC_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK));
}

bool proc_shares_our_numbers(int proc_fd)
{
    AUTO_BUFFER struct buffer status = {0};
    if (file_read(proc_fd, "self/status", SMALL_FILE_MAX, &status) < 0)
        return false;
    const char *numbers = text_find_key(buffer_text(&status), "NSpid");
    uint64_t pid;
    return numbers && scan_u64(&numbers, &pid) == 0 && *numbers == '\n';
}

int proc_open(int proc_fd, pid_t pid)
{
    return file_open(proc_fd, short_text_of("%d", pid).text, O_RDONLY | O_DIRECTORY);
}

static int open_if_alive(int pid_fd, const char *path)
{
    AUTO_CLOSE int fd = file_open(pid_fd, path, O_RDONLY | O_DIRECTORY);
    struct proc_stat stat;
    int result = fd < 0 ? fd : proc_stat_read(fd, &stat);
    if (result < 0)
        return errno_is_gone(result) ? -ESRCH : result;
    return thread_has_exited(&stat) ? -ESRCH : take_fd(&fd);
}

int proc_open_live_thread(int pid_fd)
{
    int fd = open_if_alive(pid_fd, ".");
    if (fd != -ESRCH)
        return fd;
    AUTO(pid_list_free) struct pid_list threads = {0};
    int result = proc_list_threads(pid_fd, &threads);
    if (result < 0 && !errno_is_gone(result))
        return result;
    for (size_t i = 0; i < threads.count && fd == -ESRCH; i++)
        fd = open_if_alive(pid_fd, short_text_of("task/%d", threads.items[i]).text);
    return fd;
}

static int list_numbered_entries(int dir_fd, const char *path, struct pid_list *pids)
{
    AUTO_CLOSEDIR DIR *directory = NULL;
    int result = directory_open(dir_fd, path, &directory);
    if (result < 0)
        return result;
    pid_t pid;
    for (struct dirent *entry; (entry = directory_next(directory));)
        if (parse_pid(entry->d_name, &pid) == 0)
            VEC_PUSH(pids, pid);
    return -errno;
}

int proc_list_pids(int proc_fd, struct pid_list *pids)
{
    return list_numbered_entries(proc_fd, ".", pids);
}

int proc_list_threads(int pid_fd, struct pid_list *tids)
{
    return list_numbered_entries(pid_fd, "task", tids);
}

void pid_list_parse(const char *text, struct pid_list *pids)
{
    /* A process outside the reader's PID namespace is listed as 0. */
    for (uint64_t pid; scan_u64(&text, &pid) == 0; text += strspn(text, "\n"))
        if (pid > 0 && pid <= INT32_MAX)
            VEC_PUSH(pids, (pid_t)pid);
}

static int add_thread_children(int pid_fd, pid_t tid, struct pid_list *children)
{
    AUTO_BUFFER struct buffer text = {0};
    int result =
        file_read(pid_fd, short_text_of("task/%d/children", tid).text, PID_FILE_MAX, &text);
    if (result == 0)
        pid_list_parse(text.data, children);
    else if (errno_is_gone(result))
        result = access("/proc/thread-self/children", F_OK) == 0 ? 0 : -ENOTSUP;
    return result;
}

int proc_list_children(int pid_fd, struct pid_list *children)
{
    /* Each thread has its own children. */
    AUTO(pid_list_free) struct pid_list threads = {0};
    int result = proc_list_threads(pid_fd, &threads);
    for (size_t i = 0; result == 0 && i < threads.count; i++)
        result = add_thread_children(pid_fd, threads.items[i], children);
    return result;
}

int proc_list_children_of(int pid_fd, const struct proc_stat *stat, struct pid_list *children)
{
    return stat->threads > 1 ? proc_list_children(pid_fd, children)
                             : add_thread_children(pid_fd, stat->pid, children);
}

static void list_kernel_threads(int proc_fd, struct pid_list *threads)
{
    /* In any PID namespace but the machine's, 2 is some ordinary process. */
    const pid_t kthreadd = 2;
    AUTO_CLOSE int pid_fd = proc_open(proc_fd, kthreadd);
    struct proc_stat stat;
    if (pid_fd < 0 || proc_stat_read(pid_fd, &stat) < 0 || !(stat.flags & PROC_FLAG_KERNEL_THREAD))
        return;
    add_thread_children(pid_fd, kthreadd, threads);
    VEC_PUSH(threads, kthreadd);
    pid_list_normalize(threads);
}

int proc_list_programs(int proc_fd, struct pid_list *pids)
{
    AUTO(pid_list_free) struct pid_list all = {0};
    AUTO(pid_list_free) struct pid_list kernels = {0};
    int result = proc_list_pids(proc_fd, &all);
    list_kernel_threads(proc_fd, &kernels);
    VEC_FOREACH (pid, &all)
        if (!pid_list_contains(&kernels, *pid))
            VEC_PUSH(pids, *pid);
    return result;
}

void proc_split_words(const struct buffer *contents, struct string_list *words)
{
    for (size_t at = 0; at < contents->length; at += strlen(contents->data + at) + 1)
        string_list_add(words, contents->data + at);
}

int proc_peek_namespace(int proc_fd, pid_t pid, const char *name, uint64_t *id)
{
    /* The link's text is cheaper than stat(), for which the kernel makes an inode. */
    char link[64] = "";
    if (readlinkat(proc_fd, short_text_of("%d/ns/%s", pid, name).text, link, sizeof(link) - 1) >
        0) {
        const char *digits = text_after(strchr(link, '['), "[");
        return digits ? scan_u64(&digits, id) : -EBADMSG;
    }
    if (errno != ENOENT)
        return negative_errno();
    AUTO_CLOSE int pid_fd = proc_open(proc_fd, pid);
    return pid_fd < 0 ? pid_fd : proc_live_namespace_id(pid_fd, name, id);
}

int proc_live_namespace_id(int pid_fd, const char *name, uint64_t *id)
{
    AUTO_CLOSE int thread_fd = proc_open_live_thread(pid_fd);
    return thread_fd < 0 ? thread_fd : proc_namespace_id(thread_fd, name, id);
}

int proc_namespace_id(int thread_fd, const char *name, uint64_t *id)
{
    struct stat status;
    if (fstatat(thread_fd, short_text_of("ns/%s", name).text, &status, 0) < 0)
        return negative_errno();
    *id = status.st_ino;
    return 0;
}
