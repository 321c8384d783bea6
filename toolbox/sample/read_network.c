#include <fcntl.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/net/counters.h"
#include "kernel/net/traffic.h"
#include "sample/sampler.h"

enum {
    QUIET_SAMPLES_PER_READING = 12
};

/* Opened anew each time: an open one would keep a dead container's namespace alive. */
static int read_traffic(const struct target *target, struct network_sample *network,
                        struct buffer *contents, struct error *err)
{
    AUTO_CLOSE int fd = file_open(target->pid_fd, "net/dev", O_RDONLY);
    if (fd < 0)
        fd = target_open_proc_entry(target, "net/dev", O_RDONLY, err);
    if (fd < 0)
        return fd;
    int result = file_read_fd(fd, 16 * MIB, contents);
    if (result < 0)
        return error_system(err, result, "cannot read /proc/%d/net/dev",
                            target->container.host_pid);
    struct traffic traffic = traffic_parse(buffer_text(contents));
    network->received_bytes = traffic.received_bytes;
    network->sent_bytes = traffic.sent_bytes;
    return 0;
}

static void read_counters(const struct target *target, struct network_sample *network)
{
    struct error err;
    AUTO(net_counters_free) struct net_counters counters = {0};
    note_problem(&network->problem, target_read_tcp_counters(target, &counters, &err), &err);
    for (const struct field *field = network_sample_fields(); field->key; field++)
        if (field->nstat)
            *field_figure(network, field) = net_counter(&counters, field->nstat);
}

/*
 * These take the kernel longer to format than all of a container's cgroup files. Each counts
 * packets, so while no interface has moved, loopback included, they are read only now and then.
 * That catches the segments that a firewall or a missing route keeps from any interface.
 */
static void take_counters(struct sampler *sampler, const char *interfaces,
                          struct network_sample *network)
{
    struct quiet_network *quiet = &sampler->quiet;
    if (!sampler->spares_quiet_network || !text_equal(interfaces, quiet->interfaces) ||
        quiet->samples++ % QUIET_SAMPLES_PER_READING == 0) {
        read_counters(sampler->target, network);
        bool has_moved = network->sent_segments.value != quiet->counters.sent_segments.value ||
                         network->retransmits.value != quiet->counters.retransmits.value;
        quiet->counters = *network;
        string_replace(&quiet->interfaces, network->problem || has_moved ? NULL : interfaces);
        return;
    }
    for (const struct field *field = network_sample_fields(); field->key; field++)
        if (field->nstat)
            *field_figure(network, field) = *field_figure(&quiet->counters, field);
}

void sampler_read_network(struct sampler *sampler, struct network_sample *network)
{
    struct error err;
    AUTO_BUFFER struct buffer interfaces = {0};
    network->is_hosts = sampler->has_hosts_network;
    if (sampler->parts & SAMPLE_TRAFFIC) {
        network->traffic_problem = copy_of(sampler->network_problem);
        if (figure_is_known(network->is_hosts) && !network->is_hosts.value)
            note_problem(&network->traffic_problem,
                         read_traffic(sampler->target, network, &interfaces, &err), &err);
    }
    if (sampler->parts & SAMPLE_TCP)
        take_counters(sampler, interfaces.data, network);
}
