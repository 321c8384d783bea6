/* What the process applets share. */
#pragma once

#include "cli/applet.h"
#include "collect/processes.h"

/* Adds the PIDs of a list such as "5,25 785", and sorts them. */
int argument_pids(struct invocation *call, const char *what, const char *text,
                  struct pid_list *pids);
/* "9", "KILL" or "SIGKILL", in either case. */
int argument_signal(struct invocation *call, const char *text, int *number);
/* The member that an operand names, by the container's number. */
int argument_process(struct invocation *call, const char *text, struct process *process);
/* The member that the first operand names, or with none the target's first process. */
int argument_process_or_first(struct invocation *call, struct process *process);

/* Drops the processes whose container PID is not in the sorted list. */
void processes_keep_only(struct process_list *list, const struct pid_list *pids);

/* Says on stderr what could not be read, and that the states are a frozen container's. */
void processes_explain(const struct invocation *call, const struct process_list *list);
