#include "trace/probes/disk.h"
#include "bpf/block.h"
#include "bpf/histogram.h"

const volatile struct disk_settings settings SEC(".rodata.settings");

enum {
    /* Less than the shortest hold, which is one tick. */
    HOLD_MIN_NSEC = 1000000
};

struct hold {
    __u64 start_nsec;
    __u64 submitter;
};

/* Where the release is inlined for a bio that is not held, its entry stays until pushed out. */
DEFINE_MAP(holds, BPF_MAP_TYPE_LRU_HASH, __u64, struct hold, REQUESTS_IN_FLIGHT_MAX);

SEC("raw_tp/block_rq_complete")
int BPF_PROG(on_complete, struct request *request, int error, unsigned bytes)
{
    struct flight flight;
    if (!flight_end(request, bytes, &flight))
        return 0;
    struct histogram_key key = {flight.cgroup, settings.by_disk ? flight.disk : 0};
    histogram_add(&key, bpf_ktime_get_ns() - flight.start_nsec, settings.unit_nsec);
    return 0;
}

SEC("raw_tp/block_rq_issue")
int on_issue(__u64 *arguments)
{
    flight_begin(request_argument(arguments), false, settings.with_queue ? BPF_NOEXIST : BPF_ANY);
    return 0;
}

SEC("raw_tp/block_rq_insert")
int on_insert(__u64 *arguments)
{
    flight_begin(request_argument(arguments), false, BPF_ANY);
    return 0;
}

/* A held bio is passed on later by a worker, and any other at once by its submitter. */
static __always_inline void on_release(struct bio *bio)
{
    __u64 address = address_of(bio);
    struct hold *hold = bpf_map_lookup_elem(&holds, &address);
    if (!hold)
        return;
    __u64 held = bpf_ktime_get_ns() - hold->start_nsec;
    /* That worker itself submits the rest of a bio that it splits. */
    struct task_struct *task = current_task();
    bool was_held = BPF_CORE_READ(task, flags) & PF_KTHREAD &&
                    (hold->submitter != bpf_get_current_pid_tgid() || held >= HOLD_MIN_NSEC);
    bpf_map_delete_elem(&holds, &address);
    if (!was_held)
        return;
    struct histogram_key key = {place_bio(bio).key, .is_held = true};
    if (settings.by_disk)
        key.disk = disk_number(BPF_CORE_READ(bio, bi_bdev, bd_disk));
    histogram_add(&key, held, settings.unit_nsec);
}
ON_KERNEL_FUNCTION(submit_bio_noacct_nocheck, on_release)

static __always_inline void on_limit(struct bio *bio)
{
    __u64 address = address_of(bio);
    struct hold hold = {bpf_ktime_get_ns(), bpf_get_current_pid_tgid()};
    if (place_bio(bio).is_wanted)
        bpf_map_update_elem(&holds, &address, &hold, BPF_ANY);
}
ON_KERNEL_FUNCTION(__blk_throtl_bio, on_limit)
