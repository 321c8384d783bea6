#include "sample/read_host.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/resources/memory.h"
#include "kernel/net/traffic.h"
#include "sample/sources.h"

enum {
    SECTOR_BYTES = 512, /* in /proc/diskstats, whatever the disk's are */
};

static char *read_proc(const struct host *host, const char *path, struct buffer *text)
{
    return file_read(host->proc_fd, path, 16 * MIB, text) == 0 ? text->data : NULL;
}

/* The line has user, nice, system, idle, iowait, irq and softirq. */
static struct figure busy_usec(const char *stat)
{
    const char *cursor = stat ? text_find_key(stat, "cpu") : NULL;
    uint64_t busy = 0, ticks;
    for (int column = 0; column < 7; column++) {
        if (!cursor || scan_u64(&cursor, &ticks) < 0)
            return UNKNOWN_FIGURE;
        busy += column == 3 || column == 4 ? 0 : ticks;
    }
    return figure_of(ticks_to_usec(busy));
}

static bool is_real_device(const struct host *host, const char *class, const char *name)
{
    AUTO_FREE char *path = xasprintf("sys/%s/%s/device", class, name);
    return faccessat(host->root_fd, path, F_OK, 0) == 0;
}

static void read_disks(const struct host *host, struct io_sample *io)
{
    AUTO_BUFFER struct buffer text = {0};
    char *cursor = read_proc(host, "diskstats", &text);
    for (char *line; cursor && (line = text_next_line(&cursor));) {
        const char *words[10] = {0};
        for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
            words[i] = text_next_word(&line);
        if (words[9] && is_real_device(host, "block", words[2]))
            VEC_PUSH(&io->devices,
                     {.device = xstrdup(words[2]),
                      .reads = figure_parse(words[3]),
                      .read_bytes = figure_scale(figure_parse(words[5]), SECTOR_BYTES, 1),
                      .writes = figure_parse(words[7]),
                      .write_bytes = figure_scale(figure_parse(words[9]), SECTOR_BYTES, 1)});
    }
    if (io->devices.count == 0)
        io->counters_problem = xstrdup("no disk was found in /proc/diskstats");
}

static void read_traffic(const struct host *host, struct network_sample *network)
{
    AUTO_BUFFER struct buffer text = {0}, real = {0};
    char *cursor = read_proc(host, "1/net/dev", &text);
    for (char *line; cursor && (line = text_next_line(&cursor));) {
        line += strspn(line, " ");
        AUTO_FREE char *name = xstrndup(line, strcspn(line, ":"));
        if (strchr(line, ':') && is_real_device(host, "class/net", name))
            buffer_printf(&real, "%s\n", line);
    }
    struct traffic traffic = traffic_parse(buffer_text(&real));
    network->received_bytes = traffic.received_bytes;
    network->sent_bytes = traffic.sent_bytes;
}

static void read_pressure(const struct host *host, struct pressure_sample *pressure)
{
    static const char *const resources[] = {"cpu", "memory", "io"};
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(resources); i++)
        if (read_proc(host, short_text_of("pressure/%s", resources[i]).text, &text))
            sources_parse(pressure_sample_fields(), SAMPLE_PRESSURE, 2,
                          short_text_of("%s.pressure", resources[i]).text, text.data, pressure);
}

void sample_read_host(const struct host *host, struct sample *sample)
{
    AUTO_BUFFER struct buffer text = {0};
    sample->monotonic_usec = figure_of(monotonic_usec());
    sample->age_usec = figure_of(boottime_usec());
    sample->cpu.usage_usec = busy_usec(read_proc(host, "stat", &text));
    const char *tasks = strchr(read_proc(host, "loadavg", &text) ?: "", '/');
    sample->pids.current = figure_parse(tasks ? tasks + 1 : NULL);

    struct host_memory memory = host_memory_read(host);
    sample->memory.limit_bytes = memory.total;
    sample->memory.current_bytes = figure_subtract(memory.total, memory.free);
    sample->memory.working_set_bytes = figure_subtract(memory.total, memory.available);
    sample->memory.file_bytes = memory.cache;
    sample->memory.shmem_bytes = memory.shared;
    sample->memory.swap_bytes = figure_subtract(memory.swap_total, memory.swap_free);
    read_disks(host, &sample->io);
    read_traffic(host, &sample->network);
    read_pressure(host, &sample->pressure);
}
