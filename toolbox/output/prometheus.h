/* Prometheus' text format, in which the samples of one metric must stand together. */
#pragma once

#include "base/vec.h"
#include "output/output.h"
#include "output/value.h"

struct metric_family {
    const char *name; /* one that ends in _total is a counter, and any other a gauge */
    const char *help;
    struct buffer samples;
};

/* Gathers samples in any order. A zeroed one is empty. */
struct metric_set {
    VEC_OF(struct metric_family);
};

/* Adds name="value" to a list of labels. The value may come from a container. */
void metric_label(struct buffer *labels, const char *name, const char *value);
/* Name and help must outlive the set. NAN adds nothing, since a missing sample is how to say so. */
void metric_add(struct metric_set *set, const char *name, const char *help, const char *labels,
                double value);
void metric_set_write(const struct metric_set *set, struct output *out);
void metric_set_free(struct metric_set *set);
