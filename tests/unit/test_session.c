/* Several probes in one session, on the running kernel. They trace a child of the test. */
#include "unit.h"

#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "trace/probes/exec.h"
#include "trace/probes/neighbors/neighbors.h"
#include "trace/probes/open.h"
#include "trace/session.h"

#define MISSING "/no/such/file"

/* Its failed opens, and then its exec, as "o" and "x" in the order that they were reported. */
static void note_open(void *order, const struct trace_event *event)
{
    const struct open_event *open = (const void *)event;
    if (text_equal(open->path, MISSING) && open->error == ENOENT)
        buffer_add_char(order, 'o');
}

static void note_exec(void *order, const struct trace_event *event)
{
    if (text_equal(((const struct exec_event *)event)->path, "/bin/true"))
        buffer_add_char(order, 'x');
}

/* The kernel refuses its tracing helpers to a program under another licence. */
static const void *relicensed_bytes(size_t *size)
{
    static char copy[MIB];
    const void *bytes = exec_probe.elf_bytes(size);
    assert_true(*size <= sizeof(copy));
    char *licence = memmem(memcpy(copy, bytes, *size), *size, "BSD/GPL", strlen("BSD/GPL"));
    assert_non_null(licence);
    *licence = '?';
    return copy;
}

struct traced_child {
    struct host host;
    struct target target;
    int go_fd;
};

static void child_start(struct traced_child *child, int opens)
{
    if (geteuid() != 0)
        skip();
    int go[2];
    assert_int_equal(pipe2(go, O_CLOEXEC), 0);
    pid_t pid = fork();
    if (pid == 0) {
        char byte;
        close(go[1]);
        while (read(go[0], &byte, 1) > 0)
            continue;
        for (int i = 0; i < opens; i++)
            open(MISSING, O_RDONLY);
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    close(go[0]);
    child->go_fd = go[1];
    struct container process = {.name = xstrdup("child"),
                                .runtime = "process",
                                .state = CONTAINER_RUNNING,
                                .host_pid = pid};
    assert_int_equal(host_open(&child->host, USEC_PER_SEC, NULL), 0);
    assert_int_equal(target_open(&child->host, TARGET_PROCESS, &process, &child->target, NULL), 0);
}

static void child_close(struct traced_child *child)
{
    waitpid(child->target.container.host_pid, NULL, 0);
    target_close(&child->target);
    host_close(&child->host);
}

static void start(struct trace_session *trace, struct traced_child *child)
{
    const struct trace_scope scope = {.host = &child->host, .target = &child->target};
    assert_int_equal(trace_start(trace, &scope, NULL), 0);
    close(child->go_fd);
}

UNIT_TEST(session_runs_several_probes_and_a_refused_one_fails_alone)
{
    AUTO(child_close) struct traced_child child;
    child_start(&child, 3);
    AUTO_BUFFER struct buffer order = {0};
    struct probe relicensed = exec_probe;
    relicensed.elf_bytes = relicensed_bytes;
    struct probe_run refused = {.probe = &relicensed,
                                .settings = &(struct exec_settings){0},
                                .on_event = note_exec,
                                .context = &order};
    struct probe_run opens = {.probe = &open_probe,
                              .settings = &(struct open_settings){.only_failures = true},
                              .on_event = note_open,
                              .context = &order};
    struct probe_run execs = {.probe = &exec_probe,
                              .settings = &(struct exec_settings){0},
                              .on_event = note_exec,
                              .context = &order};
    AUTO(neighbors_close) struct neighbors neighbors = {0};
    AUTO(trace_close) struct trace_session trace = {0};
    trace_add(&trace, &refused);
    trace_add(&trace, &execs);
    trace_add(&trace, neighbors_prepare(&neighbors));
    trace_add(&trace, &opens);
    start(&trace, &child);

    struct error err = {0};
    assert_true(trace_wait(&trace, monotonic_usec() + 60 * USEC_PER_SEC, &child.target, &err) < 0);
    assert_int_equal(err.status, STATUS_NO_TARGET);
    assert_int_equal(trace_stop(&trace), 0);
    assert_non_null(strstr(refused.problem.message, "the kernel refused"));
    assert_string_equal(buffer_text(&order), "ooox");
    assert_true(neighbors_of(&neighbors, &child.target)->waited_usec > 0);
}

UNIT_TEST(session_counts_the_events_of_a_later_probe_that_do_not_fit)
{
    enum {
        OPENS = 120000
    };
    AUTO(child_close) struct traced_child child;
    child_start(&child, OPENS);
    AUTO_BUFFER struct buffer order = {0};
    struct probe_run execs = {.probe = &exec_probe, .settings = &(struct exec_settings){0}};
    struct probe_run opens = {.probe = &open_probe,
                              .settings = &(struct open_settings){.only_failures = true},
                              .on_event = note_open,
                              .context = &order};
    AUTO(trace_close) struct trace_session trace = {0};
    trace_add(&trace, &execs);
    trace_add(&trace, &opens);
    start(&trace, &child);

    target_wait_until(&child.target, NO_DEADLINE);
    trace_stop(&trace);
    assert_in_range(order.length, 1, OPENS - 1);
    assert_true(order.length + trace_lost(&trace) >= OPENS);
}
