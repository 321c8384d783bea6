#include "applets/trace/neighbors/consumers.h"

#include <linux/perf_event.h>

/* The containers of a pod share one namespace, whose traffic must be listed once. */
static bool speaks_for_network(const struct consumers *consumers, const struct target *target)
{
    uint64_t own, other;
    if (target_namespace_id(target, "net", &own) < 0)
        return false;
    VEC_FOREACH (consumer, consumers) {
        const struct target *peer = consumer->target;
        const struct container *a = &peer->container, *b = &target->container;
        bool comes_first = (COMPARE(a->is_pause, b->is_pause)
                                ?: COMPARE(a->start_ticks, b->start_ticks)
                                ?: COMPARE((uintptr_t)peer, (uintptr_t)target)) < 0;
        if (comes_first && target_namespace_id(peer, "net", &other) == 0 && other == own)
            return false;
    }
    return true;
}

/* False if the machine has no such counter, so that no other container need be tried. */
static bool count_misses(const struct perf_plan *plan, struct consumer *consumer)
{
    AUTO(cgroup_close) struct cgroup cgroup = {0};
    if (target_open_cgroup(consumer->target, CGROUP_PERF_EVENT, &cgroup, NULL) < 0)
        return true;
    if (perf_counters_open(plan, &cgroup, &consumer->counters, NULL) < 0) {
        perf_counters_close(&consumer->counters);
        return false;
    }
    perf_counters_sample(&consumer->counters);
    return consumer->counters.count > 0;
}

static void take_sample(struct consumer *consumer)
{
    struct sample sample = {0};
    sampler_read(&consumer->sampler, &sample);
    window_advance(&consumer->window, &sample);
}

void consumers_start(struct consumers *consumers, const struct host *host)
{
    roster_open(&consumers->roster, host, NULL);
    bool has_counters = perf_plan_add(&consumers->plan, "cache-misses", NULL) == 0 &&
                        perf_plan_place(&consumers->plan, host->root_fd, NULL) == 0;
    VEC_FOREACH (entry, &consumers->roster)
        if (container_is_live(&(*entry)->target->container))
            VEC_PUSH(consumers, {.target = (*entry)->target});
    VEC_FOREACH (consumer, consumers) {
        sampler_open(&consumer->sampler, consumer->target, SAMPLE_TRAFFIC, 1);
        take_sample(consumer);
        has_counters = has_counters && count_misses(&consumers->plan, consumer);
    }
}

void consumers_stop(struct consumers *consumers)
{
    VEC_FOREACH (consumer, consumers) {
        if (consumer->counters.count > 0) {
            perf_counters_sample(&consumer->counters);
            consumer->cache_misses = perf_sample_total(
                &consumer->counters.sample, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES);
        }
        take_sample(consumer);
        consumer->received_bytes = consumer->window.moved.network.received_bytes;
        consumer->sent_bytes = consumer->window.moved.network.sent_bytes;
    }
    VEC_FOREACH (consumer, consumers)
        if (figure_add(consumer->received_bytes, consumer->sent_bytes).value > 0 &&
            !speaks_for_network(consumers, consumer->target))
            consumer->received_bytes = consumer->sent_bytes = UNKNOWN_FIGURE;
}

void consumers_close(struct consumers *consumers)
{
    VEC_FOREACH (consumer, consumers) {
        perf_counters_close(&consumer->counters);
        window_free(&consumer->window);
        sampler_close(&consumer->sampler);
    }
    perf_plan_free(&consumers->plan);
    roster_close(&consumers->roster);
    VEC_FREE(consumers);
}
