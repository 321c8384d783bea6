#include "collect/net/counters.h"

#include "base/file.h"
#include "base/text.h"
#include "container/namespaces.h"
#include "kernel/procfs.h"

struct counter_file {
    const char *name;
    void (*parse)(char *text, struct net_counters *counters);
    bool is_optional; /* absent from a kernel without IPv6 */
};

static int read_files(const struct target *target, const struct counter_file *files,
                      struct net_counters *counters, struct error *err)
{
    AUTO_CLOSE int net_fd = target_open_proc_entry(target, "net", O_PATH | O_DIRECTORY, err);
    if (net_fd < 0)
        return net_fd;
    AUTO_BUFFER struct buffer text = {0};
    for (; files->name; files++) {
        int result = file_read(net_fd, files->name, SMALL_FILE_MAX, &text);
        if (result == 0 && text.data)
            files->parse(text.data, counters);
        else if (result < 0 && !(result == -ENOENT && files->is_optional))
            return target_check_alive(target, err)
                       ?: error_system(err, result, "cannot read /proc/net/%s of %s", files->name,
                                       target->container.name);
    }
    return target_check_alive(target, err);
}

int target_read_net_counters(const struct target *target, struct net_counters *counters,
                             struct error *err)
{
    static const struct counter_file files[] = {
        {"snmp", net_counters_parse_table, false},
        {"snmp6", net_counters_parse_list, true},
        {"netstat", net_counters_parse_table, false},
        {0},
    };
    return read_files(target, files, counters, err);
}

int target_read_tcp_counters(const struct target *target, struct net_counters *counters,
                             struct error *err)
{
    static const struct counter_file files[] = {
        {"snmp", net_counters_parse_table, false},
        {"netstat", net_counters_parse_table, false},
        {0},
    };
    return read_files(target, files, counters, err);
}

int target_read_sockstat(const struct target *target, struct net_counters *counters,
                         struct error *err)
{
    static const struct counter_file files[] = {
        {"sockstat", net_counters_parse_sockstat, false},
        {"sockstat6", net_counters_parse_sockstat, true},
        {0},
    };
    return read_files(target, files, counters, err);
}

/* /proc/sys/net answers for the namespace of whoever looks a name up in it. */
static int read_sysctl_here(const struct host *host, const char *name, struct buffer *text)
{
    AUTO_CLOSE int net_fd = file_open(host->proc_fd, "sys/net", O_PATH | O_DIRECTORY);
    return net_fd < 0 ? net_fd : file_read(net_fd, name, SMALL_FILE_MAX, text);
}

int target_read_net_sysctl(const struct target *target, const char *name, struct buffer *text,
                           struct error *err)
{
    AUTO_LEAVE struct namespace_visit visit = {0};
    int result = namespace_enter(target, CLONE_NEWNET, &visit, err);
    if (result < 0)
        return result;
    result = read_sysctl_here(target->host, name, text);
    if (result < 0)
        return error_system(err, result, "cannot read /proc/sys/net/%s in %s", name,
                            target->container.name);
    return 0;
}

int target_read_port_range(const struct target *target, struct port_range *range, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = target_read_net_sysctl(target, "ipv4/ip_local_port_range", &text, err);
    if (result < 0)
        return result;
    const char *cursor = buffer_text(&text);
    uint64_t low, high;
    if (scan_u64(&cursor, &low) < 0 || scan_u64(&cursor, &high) < 0)
        return error_system(err, EBADMSG, "cannot read ip_local_port_range in %s",
                            target->container.name);
    *range = (struct port_range){low, high};
    return 0;
}

int target_read_conntrack(const struct target *target, struct conntrack_use *use, struct error *err)
{
    *use = (struct conntrack_use){0};
    AUTO_LEAVE struct namespace_visit visit = {0};
    int result = namespace_enter(target, CLONE_NEWNET, &visit, err);
    if (result < 0)
        return result;
    AUTO_BUFFER struct buffer text = {0};
    result = read_sysctl_here(target->host, "netfilter/nf_conntrack_count", &text);
    if (result == -ENOENT)
        return 0;
    if (result < 0)
        return error_system(err, result, "cannot read nf_conntrack_count in %s",
                            target->container.name);
    use->is_loaded = true;
    use->count = figure_parse(buffer_text(&text));
    if (read_sysctl_here(target->host, "netfilter/nf_conntrack_max", &text) == 0)
        use->max = figure_parse(buffer_text(&text));
    if (figure_is_known(use->max) && use->max.value == 0)
        use->max = UNLIMITED_FIGURE;
    return 0;
}

struct figure host_conntrack_count(const struct host *host)
{
    AUTO_CLOSE int self_fd = file_open(host->proc_fd, "thread-self", O_PATH | O_DIRECTORY);
    AUTO_BUFFER struct buffer text = {0};
    uint64_t ours = 0;
    uint64_t hosts = 0;
    if (self_fd < 0 || proc_namespace_id(self_fd, "net", &ours) < 0 ||
        host_namespace_id(host, "net", &hosts) < 0 || ours != hosts ||
        read_sysctl_here(host, "netfilter/nf_conntrack_count", &text) < 0)
        return UNKNOWN_FIGURE;
    return figure_parse(buffer_text(&text));
}
