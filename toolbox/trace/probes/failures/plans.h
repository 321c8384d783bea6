/* What each call acts on, and which calls do the same job. */
#pragma once

#include "trace/probes/failures/record.h"

/* A zeroed plan for NULL, and for a call that acts on nothing with a name. */
struct failure_plan failure_plan_of(const char *call);
