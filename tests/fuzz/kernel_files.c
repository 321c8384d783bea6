/* The files of /proc and of cgroups. */
#include "fuzz.h"

#include "container/enter/credentials.h"
#include "kernel/block_device.h"
#include "kernel/cgroup.h"
#include "kernel/cpus.h"
#include "kernel/ids.h"
#include "kernel/net/counters.h"
#include "kernel/net/traffic.h"
#include "kernel/process.h"
#include "kernel/resources/cpu.h"
#include "kernel/resources/io.h"
#include "sample/figures.h"
#include "sample/sources.h"

static void parse_counters(const char *text)
{
    static void (*const parsers[])(char *, struct net_counters *) = {
        net_counters_parse_sockstat, net_counters_parse_table, net_counters_parse_list};
    for (size_t i = 0; i < ARRAY_LENGTH(parsers); i++) {
        AUTO(net_counters_free) struct net_counters counters = {0};
        AUTO_FREE char *copy = xstrdup(text);
        parsers[i](copy, &counters);
        VEC_FOREACH (counter, &counters)
            REQUIRE(memchr(counter->name, '\0', sizeof(counter->name)));
    }
}

/* The same text serves as the status, and then as the id map and the label. */
static void parse_credentials(const char *text)
{
    struct credentials credentials = {0};
    if (credentials_parse(text, &credentials) < 0)
        return;
    REQUIRE(credentials.group_count <= GROUPS_MAX && credentials.uid != (uid_t)-1);
    credentials_translate(&credentials, text, text);
    credentials_choose_label(&credentials, strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text,
                             "");
}

static void parse_cgroup_paths(const char *text)
{
    struct cgroup_layout hybrid = {0};
    for (int controller = 0; controller < CGROUP_CONTROLLER_COUNT; controller++)
        hybrid.mounts[controller].version = controller % 3;
    AUTO(cgroup_paths_free) struct cgroup_paths paths = {0};
    cgroup_paths_parse(&hybrid, text, &paths);
    for (int controller = 0; controller < CGROUP_CONTROLLER_COUNT; controller++)
        REQUIRE(!paths.of[controller] ||
                (paths.of[controller][0] == '/' && hybrid.mounts[controller].version));
}

FUZZ_TARGET(proc)
{
    struct proc_status status;
    if (proc_status_parse(input->data, &status) == 0)
        REQUIRE(status.pid_levels > 0 && status.pid_levels <= PID_LEVELS_MAX);
    struct proc_stat stat;
    if (proc_stat_parse(input->data, &stat) == 0)
        REQUIRE(memchr(stat.comm, '\0', sizeof(stat.comm)));
    open_files_limit_parse(input->data);
    traffic_parse(input->data);
    AUTO(pid_list_free) struct pid_list pids = {0};
    pid_list_parse(input->data, &pids);
    VEC_FOREACH (pid, &pids)
        REQUIRE(*pid > 0);
    AUTO(cpu_list_free) struct cpu_list cpus = {0};
    cpu_list_parse(input->data, &cpus);
    AUTO(string_list_free) struct string_list words = {0};
    proc_split_words(input, &words);
    struct id_map map = {0};
    id_map_parse(input->data, &map);
    id_map_inside(&map, 1000);
    VEC_FREE(&map);
    parse_counters(input->data);
    parse_credentials(input->data);
    parse_cgroup_paths(input->data);
}

FUZZ_TARGET(cgroup)
{
    cpu_quota_cores(cpu_max_parse(input->data));
    cgroup_parse_limit(input->data);
    for (int version = 1; version <= 2; version++) {
        struct cpu_level level = {0};
        struct sample sample = {0};
        sources_parse(cpu_level_fields(), ~0U, version, "cpu.stat", input->data, &level);
        cpu_throttled_pct(&level);
        sources_parse(memory_sample_fields(), ~0U, version, "memory.stat", input->data,
                      &sample.memory);
        sources_parse(memory_events_fields(), ~0U, version, "memory.events", input->data,
                      &sample.memory.events);
        sources_parse(pressure_sample_fields(), ~0U, version, "io.pressure", input->data,
                      &sample.pressure);
    }
    AUTO(io_devices_free) struct io_devices devices = {0};
    io_stat_parse(input->data, &devices);
    io_max_parse(input->data, "/", &devices);
    blkio_stat_parse(input->data, IO_READS, IO_WRITES, &devices);
    blkio_limit_parse(input->data, IO_READS, "/", &devices);
}

FUZZ_TARGET(mountinfo)
{
    AUTO(mount_table_free) struct mount_table table = {0};
    mount_table_parse(input->data, &table);
    VEC_FOREACH (mount, &table)
        REQUIRE(mount->root && mount->point && mount->type && mount->filesystem_options);
}
