/* The directory of a recording, and the names of its files. */
#pragma once

#include "base/units.h"
#include "base/vec.h"
#include "kernel/host.h"

#define RECORDING_DEFAULT_PATH "/var/lib/cgdbg"
#define RECORDING_LOCK_NAME "lock"
#define RECORDING_INTERVAL_MAX_USEC (300 * USEC_PER_SEC)
/* A file of samples is ended at the first key frame after this long. */
#define RECORDING_FILE_USEC (600 * USEC_PER_SEC)

struct recording_file {
    char *name;
    uint64_t sequence;  /* of a file of samples; the clock may have been set back between two */
    uint64_t time_usec; /* of its first frame, in whole seconds; or of the death */
    uint64_t bytes;     /* only the writer fills this in */
};

struct recording_files {
    VEC_OF(struct recording_file);
};

/* A zeroed one is closed. */
struct recording {
    char *path;
    int fd;
    struct recording_files samples, deaths; /* the oldest first */
    bool has_other_files;
};

#define AUTO_RECORDING AUTO(recording_close)

/* `given`, or else what CGDBG_RECORDING names; NULL if it is the default one, on the host. */
const char *recording_chosen_path(const char *given);
/* -ENOENT if there is no such directory. It may have no files yet. */
int recording_open(const struct host *host, const char *given_path, struct recording *recording,
                   struct error *err);
void recording_close(struct recording *recording);

/* The caller frees these. */
char *recording_samples_name(uint64_t sequence, uint64_t time_usec);
char *recording_death_name(uint64_t time_usec, const char *name, const char *id);
/* Whether the bundle's file name fits a container that has this text in its name or id. */
bool recording_death_may_be_of(const struct recording_file *death, const char *clue);
/* The same, for a container's whole name. */
bool recording_death_may_be_named(const struct recording_file *death, const char *name);

/* Replaces the buffer's contents. */
int recording_read_file(const struct recording *recording, const char *name,
                        struct buffer *contents, struct error *err);
