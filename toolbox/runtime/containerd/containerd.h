/*
 * A containerd container's paths.directory is its daemon's root, and paths.run_directory is
 * nerdctl's directory for it.
 */
#pragma once

#include "runtime/runtime.h"

#define CONTAINERD_USUAL_ROOT "/var/lib/containerd"
#define CONTAINERD_DATABASE "/io.containerd.metadata.v1.bolt/meta.db"

/* One container in the database. Its strings point into the reply, and any may be empty. */
struct containerd_record {
    const char *namespace, *id, *image, *snapshotter, *snapshot_key;
    const char *spec;         /* JSON */
    const char *cri_metadata; /* JSON; empty unless Kubernetes made it */
};

/* database.c */
struct containerd_query {
    const char *only_id;
    const struct string_list *except_ids;
};

/* All but Docker's containers. Take them from the reply one by one. */
bool containerd_read_records(const struct store *store, const char *root,
                             struct containerd_query query, struct buffer *reply);
bool containerd_take_record(struct reply_reader *reader, struct containerd_record *record);
/* NULL if Kubernetes did not make it. The caller frees it. */
char *containerd_record_log_path(const struct containerd_record *record);
/* Fills in the layers, if that root has the snapshot. False for a snapshotter that is not known. */
bool containerd_read_snapshots(const struct store *store, const char *root, const char *namespace,
                               const char *snapshotter, const char *key,
                               struct container_details *details);

/* nerdctl.c */
struct nerdctl_names {
    char *namespace;
    struct string_list pairs; /* an id, then the path of the file that has its name */
};

/* Gives the container its name and directory, if nerdctl made it. `names` keeps what was read. */
void nerdctl_take_name(const struct store *store, struct nerdctl_names *names,
                       struct container *container);
void nerdctl_names_free(struct nerdctl_names *names);
void nerdctl_take_log(const struct store *store, const struct container *container,
                      struct log_source *log);

/* containerd.c */
/* Unless nerdctl has named it, the name comes from the spec too. */
void containerd_take_spec(struct container *container, const json_t *spec);

/* stopped.c */
/* Adds the containers in this root's database that are not among the tasks. */
void containerd_find_stopped(const struct store *store, const char *root,
                             const struct string_list *task_ids);

/* details.c */
bool containerd_read_details(const struct store *store, const struct container *container,
                             struct container_details *details);
bool containerd_read_layers(const struct store *store, const struct container *container,
                            struct container_details *details);
