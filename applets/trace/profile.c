#include "applets/trace/common/stack_report.h"

enum {
    /* Not 50, so that it does not keep step with timers. */
    DEFAULT_HERTZ = 49,
    HERTZ_MAX = 10000,
};

static int run(struct invocation *call)
{
    uint64_t hertz = DEFAULT_HERTZ;
    return argument_number(call, "-F", option_value(call, 'F'), 1, HERTZ_MAX, &hertz)
               ?: stack_report_run(call, (struct stack_settings){.sample_hertz = hertz});
}

static const struct option_spec options[] = {
    {'F', "frequency", "HERTZ", "samples a second on each CPU (default 49)"},
    STACK_OPTIONS,
    {'a', "annotations", NULL, "with -f, add _[k] to the kernel's frames"},
    {0},
};

DEFINE_APPLET(profile) = {
    .name = "profile",
    .group = GROUP_TRACE,
    .summary = "where CPU time goes: sampled stacks, or a flame graph",
    .operands = "[DURATION]",
    .description = "Samples kernel and user stacks for DURATION, or until Ctrl-C, and prints the "
                   "most frequent last. Names come from the container's own files and from "
                   "/tmp/perf-PID.map. Code built without frame pointers shows short stacks.",
    .examples = EXAMPLES({"api profile 10", "the hottest stacks of ten seconds"},
                         {"api profile --svg api.svg 30", "a flame graph"},
                         {"profile -f 10", "folded stacks of every container"}),
    .options = options,
    .max_operands = 1,
    .flags = TRACER_FLAGS,
    .uses = STACK_CAPABILITIES,
    .run = run,
};
