/* A containerd container's log, volumes and layers. */
#include "base/alloc.h"
#include "base/text.h"
#include "runtime/containerd/containerd.h"

static bool read_record(const struct store *store, const struct container *container,
                        struct buffer *reply, struct containerd_record *record)
{
    const char *root = container->paths.directory;
    struct containerd_query query = {.only_id = container->id};
    struct reply_reader reader = {.reply = reply};
    if (!root || !containerd_read_records(store, root, query, reply))
        return false;
    /* In a pod, `namespace` is the one of Kubernetes, whose ids are unique. */
    while (containerd_take_record(&reader, record))
        if (container->pod || text_equal(record->namespace, container->namespace))
            return true;
    return false;
}

bool containerd_read_details(const struct store *store, const struct container *container,
                             struct container_details *details)
{
    AUTO_BUFFER struct buffer reply = {0};
    struct containerd_record record;
    bool has_record = read_record(store, container, &reply, &record);
    json_auto_t *spec = state_json_select(has_record ? record.spec : NULL, spec_detail_members);
    details_take_spec(details, spec);
    details->log.path = has_record ? containerd_record_log_path(&record) : NULL;
    if (!details->log.path)
        details->log.path = copy_of(container->paths.pod_log);
    if (details->log.path)
        details->log.format = LOG_CRI;
    else if (container->paths.run_directory)
        nerdctl_take_log(store, container, &details->log);
    return has_record || details->log.path || container_is_live(container);
}

bool containerd_read_layers(const struct store *store, const struct container *container,
                            struct container_details *details)
{
    AUTO_BUFFER struct buffer reply = {0};
    struct containerd_record record;
    return !read_record(store, container, &reply, &record) ||
           containerd_read_snapshots(store, container->paths.directory, record.namespace,
                                     record.snapshotter, record.snapshot_key, details);
}
