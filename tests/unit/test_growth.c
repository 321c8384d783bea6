/*
 * Inputs whose size a container chooses. Nothing is timed: each is so large that quadratic work
 * would take many minutes, and the alarm ends the run long before.
 */
#include "unit.h"

#include "applets/files/grep/matcher.h"
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "collect/files/mounts.h"
#include "diagnose/diagnosis.h"
#include "evidence/files.h"
#include "evidence/mounts.h"
#include "evidence/processes.h"
#include "evidence/sockets.h"

enum {
    LINE_BYTES = 1000 * 1000,
    MOUNTS = 100 * 1000, /* the default of fs.mount-max */
    PORTS = 60 * 1000,
    PATIENCE_SECONDS = 120,
};

/* How many matches a line of `filler` has, between `start` and `end`. */
static size_t count_matches(struct matcher matcher, const char *patterns, const char *start,
                            char filler, const char *end)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_add_text(&line, start);
    buffer_repeat(&line, filler, LINE_BYTES);
    buffer_add_text(&line, end);
    assert_int_equal(matcher_add(&matcher, patterns, NULL), 0);
    alarm(PATIENCE_SECONDS);
    size_t count = 0;
    for (struct span match = {0};
         matcher_find(&matcher, line.data, line.length, match.end, &match);)
        count++;
    assert_int_equal(matcher_accepts(&matcher, line.data, line.length), count > 0);
    alarm(0);
    matcher_free(&matcher);
    return count;
}

UNIT_TEST(growth_of_grep_on_a_long_line)
{
    assert_int_equal(count_matches((struct matcher){0}, "a.*b", "", 'a', ""), 0);
    assert_int_equal(count_matches((struct matcher){0}, "a.*b", "x", 'a', "b"), 1);
    assert_int_equal(count_matches((struct matcher){.whole_lines = true}, "a*b", "", 'a', "cb"), 0);
    assert_int_equal(count_matches((struct matcher){.whole_words = true}, "00*", "", '0', "x 0"),
                     1);
    assert_int_equal(count_matches((struct matcher){0}, "aaaaaaaaaa\n[xy]", "", 'a', ""),
                     LINE_BYTES / 10);
}

UNIT_TEST(growth_of_a_stack_of_mounts)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "1 1 0:1 / / rw - tmpfs root rw\n");
    for (int id = MOUNTS; id > 1; id--)
        buffer_printf(&text, "%d %d 0:1 / /a rw - tmpfs none rw\n", id, id - 1);
    AUTO(mount_table_free) struct mount_table table = {0};
    alarm(PATIENCE_SECONDS);
    mount_table_parse(text.data, &table);
    assert_int_equal(mount_holding_path(&table, "/a/file")->id, MOUNTS);
    assert_int_equal(mount_holding_path(&table, "/b")->id, 1);
    alarm(0);
}

/* A stuck process with a full mount, and an exposed port that is on loopback and full. */
static void add_trouble(struct incident *incident, enum window_end end, uint64_t number)
{
    struct processes_evidence *processes = incident_add(incident, &evidence_processes, end);
    struct mounts_evidence *mounts = incident_add(incident, &evidence_mounts, end);
    struct sockets_evidence *sockets = incident_add(incident, &evidence_sockets, end);
    incident_add(incident, &evidence_files, end);
    struct figure id = figure_of(number);
    VEC_PUSH(&processes->processes, {.pid = id, .host_pid = id});
    VEC_PUSH(&processes->blocked, {.pid = id, .tid = id, .cpu_usec = id});
    VEC_PUSH(&mounts->mounts, {.device = id, .used_bytes = id, .available_bytes = figure_of(0)});
    VEC_PUSH(&sockets->sockets, {.netid = xstrdup("tcp"),
                                 .state = xstrdup("LISTEN"),
                                 .local_address = xstrdup("127.0.0.1"),
                                 .local_port = id,
                                 .inode = id,
                                 .pid = id,
                                 .recv_q = figure_of(2),
                                 .send_q = figure_of(1)});
}

static size_t count_findings(const struct diagnosis *diagnosis, const char *code)
{
    size_t count = 0;
    VEC_FOREACH (finding, &diagnosis->findings)
        count += text_equal(finding->code, code);
    return count;
}

UNIT_TEST(growth_of_a_diagnosis)
{
    AUTO(incident_free)
    struct incident incident = {.identity.name = xstrdup("api"),
                                .window.before.monotonic_usec = figure_of(0),
                                .window.after.monotonic_usec = figure_of(10 * USEC_PER_SEC)};
    for (int port = 1; port <= PORTS; port++) {
        add_trouble(&incident, AT_START, port);
        add_trouble(&incident, AT_END, port);
        VEC_PUSH(&incident.identity.ports, {xasprintf("%d/tcp", port)});
    }
    AUTO(diagnosis_free) struct diagnosis diagnosis = {0};
    window_subtract(&incident.window);
    alarm(PATIENCE_SECONDS);
    diagnose(&incident, NULL, &diagnosis);
    alarm(0);
    assert_int_equal(count_findings(&diagnosis, "fs_full"), PORTS);
    assert_int_equal(count_findings(&diagnosis, "listen_overflow"), PORTS);
    assert_int_equal(count_findings(&diagnosis, "loopback_only"), PORTS);
    assert_int_equal(count_findings(&diagnosis, "stuck_process"), 1);
}
