#include "trace/probes/drops/overflows.h"

#include "base/file.h"
#include "container/namespaces.h"
#include "kernel/net/counters.h"

static struct figure read_counter(int fd)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO(net_counters_free) struct net_counters counters = {0};
    if (fd >= 0 && lseek(fd, 0, SEEK_SET) == 0 && file_read_fd(fd, SMALL_FILE_MAX, &text) == 0 &&
        text.data)
        net_counters_parse_table(text.data, &counters);
    return net_counter(&counters, "TcpExtListenOverflows");
}

int overflows_open(struct overflows *overflows, const struct host *host,
                   const struct traced_network *network, struct error *err)
{
    *overflows = (struct overflows){.fd = -1};
    const char *name = network->name ?: trace_owner_name(NULL);
    AUTO_LEAVE struct namespace_visit visit = {0};
    int result = namespace_enter_fd(host, network->fd, CLONE_NEWNET, name, &visit, err);
    if (result < 0)
        return result;
    AUTO_CLOSE int fd = file_open(host->proc_fd, "thread-self/net/netstat", O_RDONLY);
    struct figure count = read_counter(fd);
    if (!figure_is_known(count))
        return error_system(err, fd < 0 ? fd : ENODATA, "cannot read net/netstat of %s", name);
    *overflows = (struct overflows){take_fd(&fd), count.value, count.value};
    return 0;
}

void overflows_read(struct overflows *overflows)
{
    struct figure count = read_counter(overflows->fd);
    if (figure_is_known(count))
        overflows->counted = count.value;
}

uint64_t overflows_take(struct overflows *overflows)
{
    uint64_t left = overflows->counted - MIN(overflows->counted, overflows->explained);
    overflows->explained += left;
    return left;
}
