#include "trace/histograms.h"

#include "trace/session.h"

struct reading {
    const struct trace_names *names;
    struct histogram_set *set;
    struct histogram_set next;
};

uint64_t histogram_count(const struct histogram *histogram)
{
    uint64_t count = 0;
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
        count += histogram->buckets[i];
    return count;
}

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct histogram_key));
}

static int compare_owners(const void *first, const void *second)
{
    const struct owned_histogram *a = first, *b = second;
    return strcmp(trace_owner_name(a->owner), trace_owner_name(b->owner))
               ?: COMPARE(a->disk, b->disk);
}

static struct owned_histogram *row_for(struct histogram_set *set, const struct trace_owner *owner,
                                       dev_t disk)
{
    VEC_FOREACH (row, set)
        if (row->owner == owner && row->disk == disk)
            return row;
    VEC_PUSH(set, {.owner = owner, .disk = disk});
    return &set->items[set->count - 1];
}

static void take_histogram(void *context, const void *map_key, const void *value)
{
    static const struct counted_histogram nothing;
    struct reading *reading = context;
    const struct histogram_key *key = map_key;
    const struct histogram *now = value;
    const struct trace_owner *owner = trace_names_find(reading->names, key->cgroup)->owner;
    /* If it turns out to be a container's after all, a later interval gets all of it. */
    if (!trace_names_want(reading->names, owner))
        return;
    VEC_PUSH(&reading->next.counted, {*key, *now});
    const struct counted_histogram *before = VEC_SEARCH(&reading->set->counted, key, compare_keys);
    before = before ?: &nothing;
    if (histogram_count(now) == histogram_count(&before->value))
        return;
    struct owned_histogram *row = row_for(&reading->next, owner, trace_disk_number(key->disk));
    struct histogram *sum = key->is_held ? &row->held : &row->latency;
    sum->total_nsec += now->total_nsec - before->value.total_nsec;
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
        sum->buckets[i] += now->buckets[i] - before->value.buckets[i];
}

int histograms_read(const struct probe_run *run, struct histogram_set *set, struct error *err)
{
    struct reading reading = {.names = &run->session->names, .set = set};
    int result = program_read_map(&run->program, "histograms", take_histogram, &reading, err);
    histograms_free(set);
    *set = reading.next;
    VEC_FOREACH (owner, &run->session->names.owners)
        if ((*owner)->is_target && set->count == 0)
            row_for(set, *owner, 0);
    VEC_SORT(set, compare_owners);
    VEC_SORT(&set->counted, compare_keys);
    return result;
}

void histograms_free(struct histogram_set *set)
{
    VEC_FREE(&set->counted);
    VEC_FREE(set);
}
