#include "evidence/profiles.h"

#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "evidence/gathering.h"
#include "sample/figures.h"
#include "trace/own_frame.h"
#include "trace/probes/stacks/profile.h"
#include "trace/session.h"

#define LOOK_USEC (50 * USEC_PER_MSEC)
#define GROWTH_MIN_BYTES (512 * KIB)

/* A thread that always wants a CPU may get little of one on a busy host. */
static const double BUSY_CORES = 0.15;

enum {
    HERTZ = 99,
    SAMPLES_PER_SECOND_MAX = 400, /* of all its CPUs together */
    HERTZ_MIN = 7,
    CALLERS = 3,
    SPOTS_MAX = 2000,
};

static int compare_weights(const void *a, const void *b)
{
    return COMPARE(((const struct named_stack *)b)->weight,
                   ((const struct named_stack *)a)->weight);
}

static struct code_spot describe_spot(const struct named_stack *stack, const struct frame *own)
{
    struct code_spot spot = {.pid = figure_of_pid(stack->pid),
                             .host_tid = figure_of_pid(stack->host_tid),
                             .weight = figure_of(0)};
    if (!own)
        return spot;
    const struct frame *frames = stack->user->frames, *end = frames + stack->user->depth;
    struct buffer callers = {0};
    for (const struct frame *caller = own + 1;
         caller < end && caller <= own + CALLERS && !caller->is_guessed &&
         text_equal(caller->language, own->language);
         caller++)
        buffer_join(&callers, " < ", caller->function);
    spot.function = xstrdup(own->function);
    spot.file = copy_of(own->file);
    spot.line = own->line ? figure_of(own->line) : UNKNOWN_FIGURE;
    /* Of a library's frames, the one that the program called says most. */
    spot.innermost = own > frames && !own[-1].is_unnamed ? xstrdup(own[-1].function) : NULL;
    spot.callers = callers.length ? buffer_take(&callers) : NULL;
    return spot;
}

/* A spot is one function in one thread, with the line and the callers of its heaviest stack. */
static void keep_spots(struct stack_profile *profile, struct cpu_profile_evidence *evidence)
{
    AUTO(intern_free) struct intern_pool keys = {0};
    VEC_SORT(profile, compare_weights);
    VEC_FOREACH (stack, profile) {
        const struct frame *own = stack_own_frame(stack->user);
        uint64_t key[] = {stack->host_tid, own ? (uintptr_t)own->function : 0};
        /* The rest keep their weight, as one spot with no function. */
        bool is_left_over = keys.count >= SPOTS_MAX && intern_find(&keys, key, sizeof(key)) < 0;
        uint32_t number = intern(&keys, key, is_left_over ? 0 : sizeof(key));
        if (number == evidence->spots.count)
            VEC_PUSH(&evidence->spots, describe_spot(stack, is_left_over ? NULL : own));
        evidence->spots.items[number].weight.value += stack->weight;
    }
}

static void take_profile(struct gathering *gathering, struct stack_settings settings,
                         struct cpu_profile_evidence *evidence)
{
    const struct target *target = gathering->target;
    struct stack_profile profile = {.settings = settings, .keeps_threads_apart = true};
    profile.settings.skips_kernel = true;
    struct trace_session trace = {0};
    trace_add(&trace, stack_profile_prepare(&profile, target->host));
    profile.probe.ring_bytes = 4 * MIB;
    struct error err;
    if (trace_start(&trace, &(struct trace_scope){.host = target->host, .target = target}, &err) ==
        0) {
        /* It may have started late, so it goes on for as long as the caller watches. */
        while (trace_wait(&trace, monotonic_usec() + LOOK_USEC, target, NULL) == 0 &&
               !gathering_is_over(gathering))
            continue;
        trace_stop(&trace);
    }
    if (probe_check(&profile.run, &err) < 0)
        evidence->problem = xstrdup(err.message);
    keep_spots(&profile, evidence);
    keep_folded_stacks(&profile, &evidence->folded);
    evidence->folded.lost = figure_of(trace_lost(&trace) + profile.dropped);
    trace_close(&trace);
    stack_profile_close(&profile);
}

/* Moves the end of a window, of these parts of the sample, until it is due or time is up. */
static bool await(struct gathering *gathering, unsigned parts,
                  bool (*is_due)(const struct window *window), struct window *window)
{
    sampler_glance(gathering->sampler, parts, &window->before);
    while (gathering_pause(gathering, LOOK_USEC)) {
        sample_free(&window->after);
        sampler_glance(gathering->sampler, parts, &window->after);
        window_subtract(window);
        if (is_due(window))
            return true;
    }
    return false;
}

static bool is_busy(const struct window *window)
{
    return !(window_share(window, window->moved.cpu.usage_usec) < BUSY_CORES) ||
           cpu_throttling_level(&window->moved.cpu)->throttled_periods.value > 0;
}

static bool has_run(const struct window *window)
{
    return window_share(window, window->moved.cpu.usage_usec) != 0;
}

static void gather_cpu(struct gathering *gathering, void *evidence)
{
    AUTO(window_free) struct window window = {0};
    if (!await(gathering, SAMPLE_THROTTLING | SAMPLE_CPU_TIME,
               gathering->profiles_any_use ? has_run : is_busy, &window))
        return;
    double cores = fmax(window_share(&window, window.moved.cpu.usage_usec), 1);
    unsigned hertz = (unsigned)fmax(HERTZ_MIN, fmin(HERTZ, SAMPLES_PER_SECOND_MAX / cores));
    take_profile(gathering, (struct stack_settings){.source = STACKS_ON_CPU, .sample_hertz = hertz},
                 evidence);
}

static bool is_growing(const struct window *window)
{
    return figure_delta(window->before.memory.anon_bytes, window->after.memory.anon_bytes).value >=
           GROWTH_MIN_BYTES;
}

static void gather_faults(struct gathering *gathering, void *evidence)
{
    AUTO(window_free) struct window window = {0};
    if (await(gathering, SAMPLE_MEMORY, is_growing, &window))
        take_profile(gathering, (struct stack_settings){.source = STACKS_PAGE_FAULTS}, evidence);
}

#define PROFILE                                                                                    \
    .is_mid_window = true, .is_deep = true, .is_inside_sandbox = true, .is_usable_in_part = true

DEFINE_EVIDENCE(cpu_profile, .gather = gather_cpu, PROFILE);
DEFINE_EVIDENCE(fault_profile, .gather = gather_faults, PROFILE);
