#include "collect/resources/memory.h"

#include "collect/resources/levels.h"

static struct figure find_bytes(const struct buffer *meminfo, const char *key)
{
    return figure_scale(figure_find(buffer_text(meminfo), key), KIB, 1);
}

struct host_memory host_memory_read(const struct host *host)
{
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(host->proc_fd, "meminfo", SMALL_FILE_MAX, &text) < 0)
        return (struct host_memory){0};
    struct figure cache = figure_add(find_bytes(&text, "Buffers"), find_bytes(&text, "Cached"));
    return (struct host_memory){
        .total = find_bytes(&text, "MemTotal"),
        .free = find_bytes(&text, "MemFree"),
        .available = find_bytes(&text, "MemAvailable"),
        .shared = find_bytes(&text, "Shmem"),
        .cache = figure_add(cache, find_bytes(&text, "SReclaimable")),
        .swap_total = find_bytes(&text, "SwapTotal"),
        .swap_free = find_bytes(&text, "SwapFree"),
    };
}

struct figure target_memory_capacity(const struct target *target)
{
    struct figure total = host_memory_read(target->host).total;
    if (!target->cgroups.of[CGROUP_MEMORY])
        return total;
    AUTO(cgroup_chain_close) struct cgroup_chain chain = {0};
    if (target_open_levels(target, CGROUP_MEMORY, &chain, NULL) < 0)
        return UNKNOWN_FIGURE;
    return figure_min(total, memory_max_read(&chain).limit);
}
