/* Short names for cgroups in text. A path under Kubernetes is longer than a line. */
#pragma once

#include "base/units.h"

/* Its last component, "pod" for a pod's, and with a container id shortened as Docker does. */
struct short_text cgroup_label(const char *path);
/* The same, but "container" for `own` and what lies beneath it. `own` may be NULL. */
struct short_text cgroup_label_from(const char *path, const char *own);
/* For the middle of a sentence: "its pod", or the label. */
struct short_text cgroup_phrase(const char *path);
