#include "applets/common/survey.h"
#include "base/cleanup.h"
#include "base/ephemeral.h"
#include "base/new_file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "output/prometheus.h"

#define SECONDS 1e-6
#define AT(field) offsetof(struct usage, field)

static const struct {
    const char *name;
    size_t offset; /* of a figure in struct usage */
    double scale;
    const char *help;
} plain_metrics[] = {
    {"cgdbg_cpu_usage_seconds_total", AT(cpu_usec), SECONDS, "CPU time used."},
    {"cgdbg_memory_limit_bytes", AT(memory_limits.max.limit), 1, "The tightest memory limit."},
    {"cgdbg_memory_current_bytes", AT(memory.current), 1, "Memory in use, with page cache."},
    {"cgdbg_memory_working_set_bytes", AT(memory.working_set), 1, "Usage less inactive cache."},
    {"cgdbg_memory_anon_bytes", AT(memory.anon), 1, "Heap and stacks."},
    {"cgdbg_memory_file_bytes", AT(memory.file), 1, "Page cache, with shmem."},
    {"cgdbg_memory_shmem_bytes", AT(memory.shmem), 1, "Tmpfs and shared memory."},
    {"cgdbg_memory_slab_bytes", AT(memory.slab), 1, "Kernel objects."},
    {"cgdbg_memory_sock_bytes", AT(memory.sock), 1, "Socket buffers."},
    {"cgdbg_memory_swap_bytes", AT(memory.swap), 1, "Swap in use."},
    {"cgdbg_memory_high_events_total", AT(memory_events.high), 1, "Times slowed at memory.high."},
    {"cgdbg_memory_max_events_total", AT(memory_events.max), 1, "Times that usage met the limit."},
    {"cgdbg_memory_oom_kills_total", AT(memory_events.oom_kill), 1, "Processes OOM-killed."},
    {"cgdbg_pids", AT(pids.current), 1, "Processes and threads."},
    {"cgdbg_pids_limit", AT(pids.max.limit), 1, "The tightest limit on processes and threads."},
    {"cgdbg_network_receive_bytes_total", AT(traffic.received_bytes), 1,
     "Received in its network namespace, which a pod's containers share."},
    {"cgdbg_network_transmit_bytes_total", AT(traffic.sent_bytes), 1,
     "Sent in its network namespace, which a pod's containers share."},
};

static const struct {
    const char *counter, *counter_help, *limit, *limit_help;
} io_metrics[IO_COUNTER_COUNT] = {
    {"cgdbg_io_read_bytes_total", "Bytes read.", "cgdbg_io_read_limit_bytes_per_second",
     "The tightest limit on bytes read."},
    {"cgdbg_io_write_bytes_total", "Bytes written.", "cgdbg_io_write_limit_bytes_per_second",
     "The tightest limit on bytes written."},
    {"cgdbg_io_reads_total", "Reads.", "cgdbg_io_read_limit_operations_per_second",
     "The tightest limit on reads."},
    {"cgdbg_io_writes_total", "Writes.", "cgdbg_io_write_limit_operations_per_second",
     "The tightest limit on writes."},
};

/* Each level has its own series: one that switched between levels would not be a counter. */
static void add_quotas(struct metric_set *set, const struct usage *usage, struct buffer *labels)
{
    if (usage->cpu.count > 0)
        metric_add(set, "cgdbg_cpu_limit_cores", "The tightest CPU quota.", labels->data,
                   cpu_quota_cores(cpu_tightest_level(&usage->cpu)->quota));
    size_t common = labels->length;
    VEC_FOREACH (level, &usage->cpu) {
        if (!cpu_level_has_quota(level))
            continue;
        metric_label(labels, "limited_by", level->path);
        metric_add(set, "cgdbg_cpu_periods_total", "Periods with work, at a level with a quota.",
                   labels->data, figure_to_double(level->throttling.periods));
        metric_add(set, "cgdbg_cpu_throttled_periods_total", "Periods in which that quota ran out.",
                   labels->data, figure_to_double(level->throttling.throttled_periods));
        metric_add(set, "cgdbg_cpu_throttled_seconds_total", "Time throttled, summed over CPUs.",
                   labels->data, figure_to_double(level->throttling.throttled_usec) * SECONDS);
        buffer_set_length(labels, common);
    }
}

static void add_devices(struct metric_set *set, const struct usage *usage, struct buffer *labels,
                        struct block_devices *known)
{
    size_t common = labels->length;
    VEC_FOREACH (device, &usage->io) {
        metric_label(labels, "device", block_device_name(known, device->number));
        /* Only the top layer is counted, so that sum() is right. */
        bool is_top = !io_device_above(&usage->io, device, known);
        for (int i = 0; i < IO_COUNTER_COUNT; i++) {
            if (is_top)
                metric_add(set, io_metrics[i].counter, io_metrics[i].counter_help, labels->data,
                           figure_to_double(device->counters[i]));
            if (figure_is_known(device->limits[i]))
                metric_add(set, io_metrics[i].limit, io_metrics[i].limit_help, labels->data,
                           figure_to_double(device->limits[i]));
        }
        buffer_set_length(labels, common);
    }
}

static void add_pressure(struct metric_set *set, const struct usage *usage, struct buffer *labels)
{
    size_t common = labels->length;
    for (int resource = 0; resource < PRESSURE_RESOURCE_COUNT; resource++) {
        const struct pressure *pressure = &usage->pressure[resource];
        metric_label(labels, "resource", pressure_resource_name(resource));
        metric_add(set, "cgdbg_pressure_waiting_seconds_total", "Time that some task waited.",
                   labels->data, figure_to_double(pressure->some.total_usec) * SECONDS);
        metric_add(set, "cgdbg_pressure_stalled_seconds_total", "Time that every task waited.",
                   labels->data, figure_to_double(pressure->full.total_usec) * SECONDS);
        buffer_set_length(labels, common);
    }
}

static bool has_namesake(const struct survey *survey, const struct subject *subject)
{
    VEC_FOREACH (other, survey)
        if (other != subject &&
            text_equal(other->target->container.name, subject->target->container.name))
            return true;
    return false;
}

static void add_container(struct metric_set *set, const struct survey *survey,
                          const struct subject *subject, struct block_devices *known)
{
    const struct container *container = &subject->target->container;
    const struct usage *usage = &subject->now;
    AUTO_BUFFER struct buffer labels = {0};
    metric_label(&labels, "container",
                 container->pod && container->short_name ? container->short_name : container->name);
    metric_label(&labels, "pod", container->pod ?: "");
    metric_label(&labels, "namespace", container->namespace ?: "");
    /* Two series with the same labels would make Prometheus drop the whole file. */
    if (has_namesake(survey, subject))
        metric_label(&labels, "host_pid", short_text_of("%d", container->host_pid).text);

    for (size_t i = 0; i < ARRAY_LENGTH(plain_metrics); i++) {
        const struct figure *figure = (const void *)((const char *)usage + plain_metrics[i].offset);
        metric_add(set, plain_metrics[i].name, plain_metrics[i].help, labels.data,
                   figure_to_double(*figure) * plain_metrics[i].scale);
    }
    add_quotas(set, usage, &labels);
    add_devices(set, usage, &labels, known);
    add_pressure(set, usage, &labels);
    int unread = 0;
    for (int part = 0; part < USAGE_PART_COUNT; part++)
        unread += usage->problems[part] != NULL;
    metric_add(set, "cgdbg_unread_sections", "Groups of figures that could not be read.",
               labels.data, unread);
}

static int write_file(const struct metric_set *set, const char *path, struct error *err)
{
    AUTO_NEW_FILE struct new_file file = {0};
    /* node_exporter reads it as a user of its own. */
    int result = new_file_open(path, 0644, &file, err);
    if (result < 0)
        return result;
    AUTO(output_free) struct output out = {0};
    output_init(&out, file.stream, false, COLOR_NEVER);
    metric_set_write(set, &out);
    return new_file_commit(&file, true, err);
}

static int run(struct invocation *call)
{
    AUTO_SURVEY struct survey survey = {0};
    int result = survey_open(call, ALL_USAGE_PARTS, &survey);
    if (result < 0)
        return result;
    AUTO(metric_set_free) struct metric_set set = {0};
    AUTO(block_devices_free) struct block_devices known = {.root_fd = call->host->root_fd};
    VEC_FOREACH (subject, &survey) {
        if (subject->is_gone)
            continue;
        subject_explain(subject, call->out);
        add_container(&set, &survey, subject, &known);
    }
    metric_add(&set, "cgdbg_discovery_complete", "0 if some containers may be missing.", "",
               !survey.incomplete.status);

    const char *path = option_value(call, 'o');
    if (!path || text_equal(path, "-"))
        metric_set_write(&set, call->out);
    else if (host_is_ephemeral())
        result = usage_error(call, "a file would be lost with this pod; use -o -");
    else
        result = write_file(&set, path, call->err);
    return result ?: survey_status(&survey, STATUS_OK);
}

DEFINE_APPLET(metrics) = {
    .name = "metrics",
    .group = GROUP_LIMITS,
    .summary = "limits and usage of every container, for Prometheus",
    .description = "A figure that is unknown has no sample, and a limit that is not set is +Inf.",
    .examples = EXAMPLES({"metrics -o /var/lib/prometheus/node-exporter/cgdbg.prom",
                          "for node_exporter's textfile collector"}),
    .options =
        (const struct option_spec[]){
            {'o', "output", "FILE", "replace this file in one step"},
            {0},
        },
    .flags = APPLET_COVERS_ALL | APPLET_MEASURES_SANDBOX | APPLET_TEXT_ONLY,
    /* The collector's folder belongs to node_exporter's user. */
    .uses = INSPECT_CAPABILITIES | CAPABILITY(CAP_DAC_OVERRIDE),
    .run = run,
};
