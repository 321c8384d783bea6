/* The roster, on a host whose Docker records are the test's own, laid over real processes. */
#include "unit.h"

#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "container/roster.h"

struct stage {
    char folder[32];
    struct host host;
};

static void stage_open(struct stage *stage)
{
    *stage = (struct stage){.folder = "/tmp/cgdbg-roster-XXXXXX"};
    assert_non_null(mkdtemp(stage->folder));
    stage->host = (struct host){.root_fd = file_open(AT_FDCWD, stage->folder, O_PATH),
                                .proc_fd = file_open(AT_FDCWD, "/proc", O_PATH),
                                .timeout_usec = USEC_PER_SEC};
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void stage_close(struct stage *stage)
{
    close(stage->host.root_fd);
    close(stage->host.proc_fd);
    nftw(stage->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Replaces the file, as Docker does. */
static void lay(const struct stage *stage, char *path, char *text)
{
    int root_fd = stage->host.root_fd;
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(slash - path));
        mkdirat(root_fd, folder, 0700);
    }
    AUTO_CLOSE int fd = openat(root_fd, "new", O_CREAT | O_WRONLY, 0600);
    assert_int_equal(file_write_all(fd, text, strlen(text)), 0);
    assert_int_equal(renameat(root_fd, "new", root_fd, path), 0);
    free(path);
    free(text);
}

/* The PID is 0 for a stopped container, and the namespace NULL for one in no pod. */
static void record(const struct stage *stage, const char *id, const char *name,
                   const char *namespace, pid_t pid)
{
    AUTO_CLOSE int pid_fd = proc_open(stage->host.proc_fd, pid);
    struct proc_stat stat = {0};
    proc_stat_read(pid_fd, &stat);
    lay(stage, xasprintf("var/run/docker/runtime-runc/moby/%s/state.json", id),
        xasprintf("{\"init_process_pid\": %d, \"init_process_start\": %" PRIu64 "}", pid,
                  stat.start_ticks));
    lay(stage, xasprintf("var/lib/docker/containers/%s/config.v2.json", id),
        xasprintf("{\"Name\": \"/%s\", \"State\": {\"Running\": %s}, \"Config\": {\"Labels\": {"
                  "\"io.kubernetes.pod.name\": \"%s\", \"io.kubernetes.pod.namespace\": \"%s\","
                  "\"io.kubernetes.container.name\": \"app\"}}}",
                  name, pid ? "true" : "false", namespace ? name : "", namespace ?: ""));
}

static pid_t start_process(void)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid > 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;)
        pause();
}

static void end_process(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

/* The machine's own containers are on the roster too. The staged ones' ids start with "staged". */
static void assert_roster(const struct roster *roster, const char *expected)
{
    static const char *const changes[] = {"same", "came", "restarted", "renamed", "went"};
    AUTO(string_list_free) struct string_list lines = {0};
    VEC_FOREACH (entry, roster) {
        const struct container *container = &(*entry)->target->container;
        if (text_after(container->id, "staged"))
            VEC_PUSH(&lines, xasprintf("%s%s%s %s%s", container->namespace ?: "",
                                       container->namespace ? "/" : "", container->name,
                                       changes[(*entry)->change],
                                       container_is_live(container) ? "" : " stopped"));
    }
    string_list_sort(&lines);
    AUTO_BUFFER struct buffer text = {0};
    VEC_FOREACH (line, &lines)
        buffer_join(&text, ", ", *line);
    assert_string_equal(buffer_text(&text), expected);
}

static void assert_refresh(struct roster *roster, const char *expected)
{
    roster_refresh(roster);
    assert_roster(roster, expected);
}

UNIT_TEST(roster_follows_a_start_a_rename_a_restart_a_stop_and_a_removal)
{
    AUTO(stage_close) struct stage stage;
    stage_open(&stage);
    AUTO_ROSTER struct roster roster = {0};
    roster_open(&roster, &stage.host, NULL);
    assert_roster(&roster, "");

    pid_t first = start_process(), second = start_process();
    record(&stage, "staged1", "api", NULL, first);
    assert_refresh(&roster, "api came");
    assert_refresh(&roster, "api same");

    record(&stage, "staged1", "web", NULL, first);
    assert_true(roster_records_changed(&roster));
    assert_refresh(&roster, "web renamed");

    end_process(first);
    record(&stage, "staged1", "web", NULL, second);
    assert_refresh(&roster, "web restarted, web went");
    assert_refresh(&roster, "web same");

    end_process(second);
    record(&stage, "staged1", "web", NULL, 0);
    assert_refresh(&roster, "web came stopped, web went");

    unlinkat(stage.host.root_fd, "var/lib/docker/containers/staged1/config.v2.json", 0);
    assert_refresh(&roster, "web went stopped");
    assert_refresh(&roster, "");
}

UNIT_TEST(roster_keeps_pods_of_two_namespaces_apart)
{
    AUTO(stage_close) struct stage stage;
    stage_open(&stage);
    pid_t red = start_process(), blue = start_process(), again = start_process();
    record(&stage, "staged1", "db", "red", red);
    AUTO_ROSTER struct roster roster = {0};
    roster_open(&roster, &stage.host, NULL);

    record(&stage, "staged2", "db", "blue", blue);
    assert_refresh(&roster, "blue/db/app came, red/db/app same");

    /* Kubernetes gives each run a new id. */
    end_process(red);
    unlinkat(stage.host.root_fd, "var/lib/docker/containers/staged1/config.v2.json", 0);
    record(&stage, "staged3", "db", "red", again);
    assert_refresh(&roster, "blue/db/app same, red/db/app restarted, red/db/app went");
    end_process(blue);
    end_process(again);
}
