/* What `why --markdown` prints, to be pasted into a ticket. */
#pragma once

#include "applets/diagnose/why/text.h"

/* Of several verdicts, the healthy ones share a section unless it is verbose. */
void print_markdown(struct output *out, const struct verdicts *verdicts, bool is_verbose);
