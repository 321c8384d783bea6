/* A system call's arguments, and the memory that they point to. */
#include "fuzz.h"

#include "base/cleanup.h"
#include "trace/probes/syscalls/arguments.h"

/* The first line is for -e. A struct syscall_request and its pieces follow. */
FUZZ_TARGET(syscall)
{
    struct syscall_selection selection;
    AUTO_FREE char *expression = take_line(input);
    /* The C library can take very long to compile a pattern with nested repeats. */
    if (!strchr(expression, '/'))
        syscall_selection_parse(expression, &selection, NULL);

    struct syscall_event event = {.result = take_choice(input), .string_bytes = take_choice(input)};
    if (input->length < sizeof(event.request))
        return;
    memcpy(&event.request, input->data, sizeof(event.request));
    event.pieces_bytes = input->length - sizeof(event.request);
    AUTO_FREE char *pieces = copy_exactly(input->data + sizeof(event.request), event.pieces_bytes);
    event.pieces = pieces;
    AUTO_BUFFER struct buffer text = {0};
    for (size_t slot = 0; slot < SYSCALL_ARGUMENTS; slot++)
        syscall_format_argument(&text, &event, slot);
    syscall_format_result(&text, &event);
    for (size_t i = 0; i < text.length; i++)
        REQUIRE(text.data[i] >= ' ' && text.data[i] <= '~');
}
