/*
 * The parts of a container's record that are read only when they are asked for. Paths are as its
 * runtime sees them: open them beneath container_open_view(). A rootless user wrote those of their
 * containers, so check whose files they lead to.
 */
#pragma once

#include "kernel/host.h"
#include "runtime/container.h"

enum log_format {
    LOG_NONE,
    LOG_JSON,  /* Docker's and nerdctl's json-file */
    LOG_LOCAL, /* Docker's local driver, and its cache for the remote ones */
    LOG_CRI,   /* Kubernetes, and Podman's k8s-file */
    LOG_JOURNAL,
};

struct log_source {
    enum log_format format;
    char *path;   /* of the newest file; for the journal, a FIELD=VALUE match */
    char *driver; /* NULL if the runtime has no such thing */
};

struct volume {
    char *source; /* NULL if its files are not on this host while the container is stopped */
    char *destination;
    char *subpath; /* within the source, where a container may have put a link; or NULL */
};

struct container_details {
    struct log_source log;
    /* Where all runs share one log: a moment after the run before and ahead of the latest. */
    struct figure run_began_usec;
    struct figure next_run_began_usec; /* if the run was seen to end, and another has begun */
    char *termination_message;

    struct string_list arguments, environment;
    char *working_directory, *hostname;
    bool has_user_namespace;
    struct {
        VEC_OF(struct volume);
    } volumes;

    /* Only from container_read_layers(). */
    struct string_list layers; /* directories, the top one first */
    char *storage;             /* the directory that they all belong in */
    char *storage_driver;
};

#define AUTO_DETAILS AUTO(container_details_free)

/* Whether its runtime keeps any of this. */
bool container_has_details(const struct container *container);
int container_read_details(const struct host *host, const struct container *container,
                           struct container_details *details, struct error *err);
/* The details, and at least one layer. */
int container_read_layers(const struct host *host, const struct container *container,
                          struct container_details *details, struct error *err);
void container_details_free(struct container_details *details);

/* The process whose mount namespace has those paths; 0 for our own. */
pid_t container_view_pid(const struct host *host, const struct container *container);
/* The root directory for them, for kernel/inroot.h. */
int container_open_view(const struct host *host, const struct container *container);

struct health {
    char *status; /* "starting", "healthy" or "unhealthy"; NULL if it has no check or is stopped */
    char *command;
    struct figure failing_streak;
    /* Of the last check. */
    struct figure exit_status, checked_usec;
    char *output;
};

/*
 * Docker 24 and later keep this only in memory, so it may ask the daemon. `daemon_hangs` spares
 * later calls that wait; start with false.
 */
int container_read_health(const struct host *host, const struct container *container,
                          bool *daemon_hangs, struct health *health, struct error *err);
void health_free(struct health *health);
