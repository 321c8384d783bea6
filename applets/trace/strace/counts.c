#include <inttypes.h>

#include "applets/trace/strace/report.h"
#include "output/record.h"
#include "trace/probes/syscalls/arguments.h"

#define RULE "------ ----------- ----------- --------- --------- ----------------"

static void print_row(struct output *out, const struct syscall_count *count, uint64_t all_nsec,
                      const char *name)
{
    uint64_t usec = count->total_nsec / NSEC_PER_USEC;
    output_text(out, "%6.2f %11.6f %11" PRIu64 " %9llu %9.0llu %s",
                all_nsec ? 100.0 * count->total_nsec / all_nsec : 0, (double)usec / USEC_PER_SEC,
                usec / (uint64_t)(count->calls ?: 1), count->calls, count->errors, name);
}

static void print_total(struct output *out, const struct syscall_total *total, uint64_t all_nsec)
{
    struct short_text name = syscall_label(total->number, total->abi);
    print_row(out, &total->count, all_nsec, name.text);
    if (total->abi != ABI_NATIVE)
        output_text(out, " (%s call)", syscall_abi_name(total->abi));
    if (total->count.denials)
        output_text(out, " (%llu denied by seccomp)", total->count.denials);
    output_newline(out);

    record_begin_object(out, NULL);
    record_field(out, "syscall", value_text(name.text));
    record_field(out, "abi", value_text(syscall_abi_name(total->abi) ?: "native"));
    record_field(out, "calls", value_uint(total->count.calls));
    record_field(out, "errors", value_uint(total->count.errors));
    record_field(out, "seccomp_denials", value_uint(total->count.denials));
    record_field(out, "total_usec", value_uint(total->count.total_nsec / NSEC_PER_USEC));
    record_end(out);
}

static void print_table(struct output *out, const char *container,
                        const struct syscall_total *totals, size_t count)
{
    struct syscall_count sum = {0};
    for (size_t i = 0; i < count; i++) {
        sum.calls += totals[i].count.calls;
        sum.errors += totals[i].count.errors;
        sum.total_nsec += totals[i].count.total_nsec;
    }
    record_begin_object(out, NULL);
    record_field(out, "container", value_optional_text(container));
    record_begin_array(out, "syscalls");
    output_line(out, "%% time     seconds  usecs/call     calls    errors syscall");
    output_line(out, RULE);
    for (size_t i = 0; i < count; i++)
        print_total(out, &totals[i], sum.total_nsec);
    output_line(out, RULE);
    print_row(out, &sum, sum.total_nsec, "total");
    output_newline(out);
    record_end(out);
    record_end(out);
}

int print_call_counts(struct tracer *tracer)
{
    struct invocation *call = tracer->call;
    AUTO(syscall_totals_free) struct syscall_totals totals = {0};
    int result = syscall_totals_read(&tracer->run, &totals, call->err);
    if (result < 0)
        return result;
    if (totals.count == 0 && call->target)
        print_table(call->out, call->target->container.name, NULL, 0);
    for (size_t first = 0, end = 0; first < totals.count; first = end) {
        const struct trace_owner *owner = totals.items[first].owner;
        while (end < totals.count && totals.items[end].owner == owner)
            end++;
        if (first > 0)
            output_newline(call->out);
        if (!call->target)
            output_line(call->out, "container = %s", trace_owner_name(owner));
        print_table(call->out, owner ? owner->name : NULL, totals.items + first, end - first);
    }
    return 0;
}
