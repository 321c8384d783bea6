#include "evidence/usage.h"

#include "base/text.h"
#include "sample/figures.h"

static const char *throttling_problem(const struct incident *incident, enum window_end end)
{
    return incident_sample(incident, end)->cpu.problem;
}

const struct evidence_kind evidence_throttling = {
    .name = "throttling",
    .sample_parts = SAMPLE_THROTTLING,
    .problem = throttling_problem,
};

static const char *memory_problem(const struct incident *incident, enum window_end end)
{
    return incident_sample(incident, end)->memory.problem;
}

const struct evidence_kind evidence_memory = {
    .name = "memory",
    .sample_parts = SAMPLE_MEMORY | SAMPLE_MEMORY_DETAIL | SAMPLE_MEMORY_LEVELS,
    .problem = memory_problem,
};

static const char *oom_kills_problem(const struct incident *incident, enum window_end end)
{
    const struct sample *sample = incident_sample(incident, end);
    if (sample_is_empty(sample))
        return figure_is_known(incident->identity.oom_killed) ? NULL : NO_PROCESS_ALIVE;
    if (figure_is_known(sample->memory.events.oom_kills))
        return NULL;
    return sample->memory.problem ?: "this kernel does not count OOM kills";
}

const struct evidence_kind evidence_oom_kills = {
    .name = "oom_kills",
    .sample_parts = SAMPLE_OOM_KILLS,
    .problem = oom_kills_problem,
    .is_usable_in_part = true,
    .outlives_process = true,
};

static const char *oom_state_problem(const struct incident *incident, enum window_end end)
{
    const struct memory_sample *memory = &incident_sample(incident, end)->memory;
    if (figure_is_known(memory->events.oom_killer_is_off))
        return NULL;
    return memory->problem ?: "the sample does not say whether the OOM killer is off";
}

const struct evidence_kind evidence_oom_state = {
    .name = "oom_state",
    .sample_parts = SAMPLE_OOM_KILLS,
    .problem = oom_state_problem,
};

/* With no limit there is nothing to hold the counters against, so they may be missing. */
static const char *io_problem(const struct incident *incident, enum window_end end)
{
    const struct io_sample *io = &incident_sample(incident, end)->io;
    VEC_FOREACH (device, &io->devices)
        for (int counter = 0; counter < IO_COUNTER_COUNT; counter++)
            if (device_column(device, counter).limit->state != FIGURE_UNLIMITED)
                return io->problem ?: io->counters_problem;
    return io->problem;
}

const struct evidence_kind evidence_io = {
    .name = "io",
    .sample_parts = SAMPLE_IO | SAMPLE_IO_LIMITS,
    .problem = io_problem,
};

static const char *pids_problem(const struct incident *incident, enum window_end end)
{
    const struct pids_sample *pids = &incident_sample(incident, end)->pids;
    bool is_unknown = pids->limit.state == FIGURE_UNKNOWN ||
                      (figure_is_known(pids->limit) && !figure_is_known(pids->used_at_limit));
    return pids->problem ?: is_unknown ? "a PID limit or its usage could not be read" : NULL;
}

const struct evidence_kind evidence_pids = {
    .name = "pids",
    .sample_parts = SAMPLE_PIDS | SAMPLE_PIDS_LIMITS,
    .problem = pids_problem,
    .is_usable_in_part = true,
};

static const char *tcp_problem(const struct incident *incident, enum window_end end)
{
    return incident_sample(incident, end)->network.problem;
}

const struct evidence_kind evidence_tcp_counters = {
    .name = "tcp_counters",
    .sample_parts = SAMPLE_TCP,
    .problem = tcp_problem,
    .is_usable_in_part = true,
};
