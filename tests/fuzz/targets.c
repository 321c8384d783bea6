/* A libFuzzer target for each family of parsers. CGDBG_FUZZ_TARGET names one, as in seeds/. */
#include <linux/if_ether.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "diagnose/bundle.h"
#include "diagnose/diagnosis.h"
#include "diagnose/secrets.h"
#include "kernel/cpus.h"
#include "kernel/ids.h"
#include "kernel/net/counters.h"
#include "kernel/net/packet.h"
#include "kernel/net/resolver_files.h"
#include "kernel/net/socket_filter.h"
#include "kernel/net/traffic.h"
#include "kernel/process.h"
#include "kernel/resources/cpu.h"
#include "kernel/resources/io.h"
#include "kernel/resources/memory.h"
#include "kernel/resources/pressure.h"
#include "kernel/symbols/mappings.h"
#include "kernel/symbols/symbols.h"
#include "output/escape.h"
#include "shell/parser.h"
#include "target/runtimes/docker_api.h"
#include "target/runtimes/runtime.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static void fuzz_proc(struct buffer *input)
{
    proc_stat_parse(input->data, &(struct proc_stat){0});
    proc_status_parse(input->data, &(struct proc_status){0});
    open_files_limit_parse(input->data);
    traffic_parse(input->data);
    AUTO(pid_list_free) struct pid_list pids = {0};
    pid_list_parse(input->data, &pids);
    AUTO(cpu_list_free) struct cpu_list cpus = {0};
    cpu_list_parse(input->data, &cpus);
    struct id_map map = {0};
    id_map_parse(input->data, &map);
    VEC_FREE(&map);
    AUTO(net_counters_free) struct net_counters counters = {0};
    AUTO_FREE char *copy = xstrdup(input->data);
    net_counters_parse_sockstat(copy, &counters);
    net_counters_parse_table(input->data, &counters);
}

static void fuzz_cgroup(struct buffer *input)
{
    cpu_quota_cores(cpu_max_parse(input->data));
    memory_events_parse(input->data);
    pressure_parse(input->data);
    for (int version = 1; version <= 2; version++) {
        cpu_throttled_pct(cpu_throttling_parse(version, input->data));
        memory_stat_parse(version, input->data, &(struct memory_usage){.current = figure_of(1)});
    }
    AUTO(io_devices_free) struct io_devices devices = {0};
    io_stat_parse(input->data, &devices);
    io_max_parse(input->data, "/", &devices);
    blkio_stat_parse(input->data, IO_READS, IO_WRITES, &devices);
    blkio_limit_parse(input->data, IO_READS, "/", &devices);
}

static void fuzz_mountinfo(struct buffer *input)
{
    AUTO(mount_table_free) struct mount_table table = {0};
    mount_table_parse(input->data, &table);
}

static void fuzz_etc(struct buffer *input)
{
    AUTO(id_names_free) struct id_names names = {0};
    id_names_parse(input->data, &names);
    AUTO(resolver_settings_free) struct resolver_settings settings = {0};
    resolver_settings_parse(input->data, &settings);
}

static void fuzz_state(struct buffer *input)
{
    json_auto_t *json = state_json_parse(input);
    AUTO(container_free) struct container container = {0};
    docker_parse_container(json, "id", &container);
    container_take_spec(&container, json);
}

static void fuzz_http(struct buffer *input)
{
    AUTO_BUFFER struct buffer version = {0};
    AUTO_BUFFER struct buffer body = {0};
    http_reply_parse(input, &version, &body);
}

static void fuzz_netlink(struct buffer *input)
{
    AUTO(socket_table_free) struct socket_table table = {0};
    struct socket_query query = {
        .kinds = ALL_SOCKETS, .states = ALL_SOCKET_STATES, .with_tcp_info = true};
    sockets_replay(input, &query, &table);
}

static void fuzz_filter(struct buffer *input)
{
    AUTO(socket_filter_free) struct socket_filter filter = {0};
    struct filter_names names = {.ports = &(struct port_names){0}, .links = &(struct link_list){0}};
    socket_filter_parse(input->data, &names, &filter, &(struct error){0});
}

static void fuzz_shell(struct buffer *input)
{
    AUTO(script_free) struct script script = {0};
    shell_parse(input->data, &script, &(struct error){0});
}

/* An exact copy, so that ASan sees a read of one byte too many. */
static void *copy_exactly(const struct buffer *input)
{
    return memcpy(xcalloc(MAX(input->length, 1), 1), input->data, input->length);
}

static void fuzz_packet(struct buffer *input)
{
    static const uint16_t types[] = {ETH_P_IP, ETH_P_IPV6, ETH_P_ARP};
    AUTO_FREE uint8_t *bytes = copy_exactly(input);
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++)
        packet_decode(types[i], bytes, input->length, input->length + 100);
}

static void fuzz_symbols(struct buffer *input)
{
    AUTO(symbols_free) struct symbol_table from_map = {0};
    AUTO(symbols_free) struct symbol_table from_kernel = {0};
    AUTO(symbols_free) struct symbol_table from_elf = {0};
    AUTO(mappings_free) struct mapping_list mappings = {0};
    AUTO_FREE void *bytes = copy_exactly(input);
    symbols_parse_perf_map(input->data, &from_map);
    symbols_parse_kallsyms(input->data, &from_kernel);
    symbols_parse_elf(bytes, input->length, &from_elf);
    mappings_parse(input->data, &mappings);
}

static void fuzz_bundle(struct buffer *input)
{
    AUTO(incident_free) struct incident incident = {0};
    AUTO(diagnosis_free) struct diagnosis diagnosis = {0};
    if (bundle_parse(input->data, input->length, &incident, &(struct error){0}) == 0)
        diagnose(&incident, &diagnosis);
}

static void fuzz_text(struct buffer *input)
{
    AUTO_BUFFER struct buffer escaped = {0};
    escape_text(&escaped, input->data, input->length);
    for (size_t i = 0; i < escaped.length; i++)
        if ((unsigned char)escaped.data[i] < ' ')
            abort();
    free(mask_secrets(input->data));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const struct {
        const char *name;
        void (*run)(struct buffer *input);
    } targets[] = {
        {"proc", fuzz_proc},       {"cgroup", fuzz_cgroup},   {"mountinfo", fuzz_mountinfo},
        {"etc", fuzz_etc},         {"state", fuzz_state},     {"http", fuzz_http},
        {"netlink", fuzz_netlink}, {"filter", fuzz_filter},   {"shell", fuzz_shell},
        {"packet", fuzz_packet},   {"symbols", fuzz_symbols}, {"bundle", fuzz_bundle},
        {"text", fuzz_text},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(targets); i++) {
        if (!text_equal(targets[i].name, getenv("CGDBG_FUZZ_TARGET")))
            continue;
        AUTO_BUFFER struct buffer input = {0};
        memcpy(buffer_reserve(&input, length), bytes, length);
        buffer_set_length(&input, length);
        targets[i].run(&input);
        return 0;
    }
    (void)fputs("CGDBG_FUZZ_TARGET must name a folder of tests/fuzz/seeds\n", stderr);
    abort();
}
