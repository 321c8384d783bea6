/* BPF cannot read the memory of a thread that is asleep, so a worker does. */
#pragma once

#include "trace/probes/syscalls/syscalls.h"

/*
 * Points the event at `pieces`, which gets the event's own pieces and what the call's inputs point
 * to. It changes nothing if that cannot be read, or if the thread has left the call.
 */
void blocked_call_read_memory(const struct host *host, struct syscall_event *event,
                              struct buffer *pieces);
