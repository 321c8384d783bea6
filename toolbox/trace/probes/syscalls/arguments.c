#include "trace/probes/syscalls/arguments.h"

#include <inttypes.h>

#include "kernel/syscall_names.h"
#include "trace/probes/syscalls/pieces.h"
#include "trace/probes/syscalls/signatures.h"

/* These are not in the headers for user space. */
static const struct kernel_error {
    int code;
    bool restarts;
    const char *name, *meaning;
} kernel_errors[] = {
    {512, true, "ERESTARTSYS", "To be restarted if SA_RESTART is set"},
    {513, true, "ERESTARTNOINTR", "To be restarted"},
    {514, true, "ERESTARTNOHAND", "To be restarted if no handler"},
    {516, true, "ERESTART_RESTARTBLOCK", "Interrupted by signal"},
    {524, false, "ENOTSUPP", "Operation is not supported"},
};

static const struct kernel_error *kernel_error_of(int code)
{
    for (size_t i = 0; i < ARRAY_LENGTH(kernel_errors); i++)
        if (kernel_errors[i].code == code)
            return &kernel_errors[i];
    return NULL;
}

struct short_text syscall_label(int number, enum syscall_abi abi)
{
    const char *name = abi == ABI_NATIVE ? syscall_name(number) : NULL;
    return name ? short_text_of("%s", name) : short_text_of("syscall_%#x", (unsigned)number);
}

const char *syscall_abi_name(enum syscall_abi abi)
{
    return abi == ABI_NATIVE ? NULL : abi == ABI_X32 ? "x32" : "32-bit";
}

struct short_text syscall_error_name(int error)
{
    const struct kernel_error *known = kernel_error_of(error);
    const char *name = known ? known->name : strerrorname_np(error);
    return name ? short_text_of("%s", name) : short_text_of("ERRNO_%d", error);
}

bool syscall_was_interrupted(const struct syscall_event *event)
{
    const struct kernel_error *known = kernel_error_of(event->error);
    return known && known->restarts;
}

bool syscall_format_argument(struct buffer *text, const struct syscall_event *event, size_t slot)
{
    const struct syscall_request *request = &event->request;
    const struct syscall_signature *signature = syscall_signature_of(request->number, request->abi);
    size_t start = text->length;
    if (!signature) {
        buffer_printf(text, "%#llx", request->arguments[slot]);
    } else if (slot < signature->count) {
        const struct argument_type *type = signature->arguments[slot];
        type->write(text, &(struct argument){event, type, slot, request->arguments[slot]});
    }
    return text->length > start;
}

void syscall_format_result(struct buffer *text, const struct syscall_event *event)
{
    const struct syscall_signature *signature =
        syscall_signature_of(event->request.number, event->request.abi);
    unsigned returns = signature ? signature->classes : 0;
    if (event->progress != CALL_RETURNED) {
        buffer_add_char(text, '?');
    } else if (event->error) {
        const struct kernel_error *known = kernel_error_of(event->error);
        buffer_printf(text, "%s %s (%s)", syscall_was_interrupted(event) ? "?" : "-1",
                      syscall_error_name(event->error).text,
                      known ? known->meaning : strerrordesc_np(event->error) ?: "Unknown error");
    } else if (returns & RETURNS_ADDRESS) {
        buffer_printf(text, "%#" PRIx64, (uint64_t)event->result);
    } else if (returns & RETURNS_MODE) {
        buffer_printf(text, "%#03o", (unsigned)event->result);
    } else {
        buffer_printf(text, "%" PRId64, event->result);
        write_path_of_descriptor(text, event, SYSCALL_RESULT_SLOT);
    }
}
