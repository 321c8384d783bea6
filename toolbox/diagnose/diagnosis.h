/* What the rules make of an incident. They read nothing else. */
#pragma once

#include "diagnose/finding.h"
#include "diagnose/incident.h"

/* Causes come before their symptoms, which is how findings of one severity are ranked. */
enum code {
    CODE_FROZEN,
    CODE_OOM_KILL,
    CODE_MEMORY_NEAR_LIMIT,
    CODE_DELETED_OPEN,
    CODE_FS_FULL,
    CODE_CRASH_LOOP,
    CODE_CPU_THROTTLED,
    CODE_CPU_NEIGHBOR,
    CODE_MEMORY_RECLAIM,
    CODE_IO_LIMITED,
    CODE_IO_NEIGHBOR,
    CODE_ZOMBIES,
    CODE_PIDS_LIMIT,
    CODE_CLOSE_WAIT_LEAK,
    CODE_FD_EXHAUSTION,
    CODE_STUCK_PROCESS,
    CODE_LOOPBACK_ONLY,
    CODE_CONNTRACK_FULL,
    CODE_PORT_EXHAUSTION,
    CODE_LISTEN_OVERFLOW,
    CODE_TCP_RETRANSMITS,
    CODE_COUNT,
};

const char *code_name(enum code code);

struct diagnosis {
    struct finding_list findings; /* worst first */
    char *unchecked[CODE_COUNT];  /* why; NULL for a code that was checked */
};

void diagnose(const struct incident *incident, struct diagnosis *diagnosis);
void diagnosis_free(struct diagnosis *diagnosis);

/* Whether some finding is a warning or worse. */
bool diagnosis_has_warning(const struct diagnosis *diagnosis);
/* Whether CPU or memory could not be read, without which "nothing found" says little. */
bool diagnosis_is_blind(const struct diagnosis *diagnosis);
