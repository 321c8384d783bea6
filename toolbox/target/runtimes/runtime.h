/* What the files in this folder share. Each of the others reads one runtime's state. */
#pragma once

#include <jansson.h>

#include "target/container.h"
#include "target/host.h"

/* A running dockerd or runc, whose arguments say where it keeps its state. */
struct runtime_process {
    pid_t pid;
    char *comm;
    struct string_list arguments;
};

struct discovery {
    const struct host *host;
    struct container_list *found;
    struct {
        VEC_OF(struct runtime_process);
    } processes;
};

void runtime_processes_scan(struct discovery *discovery);
void runtime_processes_free(struct discovery *discovery);
/* The path after "--flag" or in "--flag=", made absolute; NULL if absent. The caller frees it. */
char *runtime_process_path(const struct discovery *discovery, const struct runtime_process *process,
                           const char *flag);

/* Notes why something could not be read, unless it simply is not there. */
void discovery_note_problem(struct discovery *discovery, int result, const char *path);
/* The folders in a folder of the host. */
void discovery_list(struct discovery *discovery, const char *path, struct string_list *names);
/* A JSON file of the host, or NULL. */
json_t *discovery_read_json(struct discovery *discovery, const char *path);
/* A copy of a member that is a string and not empty, or NULL. */
char *json_copy_text(const json_t *object, const char *key);
pid_t json_pid(const json_t *object, const char *key);

void docker_discover(struct discovery *discovery);
void runc_discover(struct discovery *discovery);
/* Fills in the process and cgroups from runc's state for container->id, if that root has it. */
bool runc_read_state(struct discovery *discovery, const char *root, struct container *container);
