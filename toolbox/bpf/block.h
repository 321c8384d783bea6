/* Block requests from issue to completion, charged to the cgroup that owns their data. */
#pragma once

#include "bpf/scope.h"

struct gendisk {
    int major, first_minor;
} RELOCATED;

struct request_queue {
    struct gendisk *disk;
} RELOCATED;

struct blkcg {
    struct cgroup_subsys_state css;
} RELOCATED;

struct blkcg_gq {
    struct blkcg *blkcg;
} RELOCATED;

struct block_device {
    struct gendisk *bd_disk;
} RELOCATED;

struct bio {
    struct block_device *bi_bdev;
    struct blkcg_gq *bi_blkg;
} RELOCATED;

struct request {
    struct request_queue *q;
    unsigned cmd_flags;
    unsigned __data_len;
    struct bio *bio;
    struct gendisk *rq_disk; /* until Linux 5.17 */
} RELOCATED;

enum {
    REQUESTS_IN_FLIGHT_MAX = 32768,
    MINOR_BITS = 20,
    REQ_OP_MASK = 0xff,
    REQ_OP_WRITE = 1,
};

struct flight {
    __u64 start_nsec;
    __u64 cgroup;
    __u32 disk;
    __u32 bytes; /* 0 for a request that moves no data, such as a discard */
};

DEFINE_MAP(flights, BPF_MAP_TYPE_HASH, __u64, struct flight, REQUESTS_IN_FLIGHT_MAX);

static __always_inline __u32 disk_number(struct gendisk *disk)
{
    return BPF_CORE_READ(disk, major) << MINOR_BITS | BPF_CORE_READ(disk, first_minor);
}

/* Not the running task's cgroup: writeback and throttled I/O are issued by kernel threads. */
static __always_inline struct placement place_bio(struct bio *bio)
{
    return place_cgroup(BPF_CORE_READ(bio, bi_blkg, blkcg, css.cgroup), ROLE_IO);
}

/* For block_rq_issue and block_rq_insert. */
static __always_inline struct request *request_argument(__u64 *arguments)
{
    __u64 request = arguments[0];
    barrier_var(request);
    if (scope.request_is_second_argument)
        request = arguments[1];
    return (void *)request;
}

/* The flight is zeroed if the request is not followed. */
static __always_inline struct flight flight_begin(struct request *request, bool wants_all,
                                                  __u64 flags)
{
    struct placement owner = place_bio(BPF_CORE_READ(request, bio));
    if (owner.key == KEY_NONE || !(owner.is_wanted || wants_all))
        return (struct flight){0};
    struct gendisk *disk = bpf_core_field_exists(request->rq_disk)
                               ? BPF_CORE_READ(request, rq_disk)
                               : BPF_CORE_READ(request, q, disk);
    bool has_data = (BPF_CORE_READ(request, cmd_flags) & REQ_OP_MASK) <= REQ_OP_WRITE;
    struct flight flight = {bpf_ktime_get_ns(), owner.key, disk_number(disk),
                            has_data ? BPF_CORE_READ(request, __data_len) : 0};
    __u64 key = (__u64)request;
    if (bpf_map_update_elem(&flights, &key, &flight, flags) && !bpf_map_lookup_elem(&flights, &key))
        count_lost();
    return flight;
}

/* False if the request is not followed, or is only partly done. */
static __always_inline bool flight_end(struct request *request, __u32 bytes, struct flight *ended)
{
    __u64 key = (__u64)request;
    struct flight *flight = bpf_map_lookup_elem(&flights, &key);
    if (!flight || bytes < BPF_CORE_READ(request, __data_len))
        return false;
    *ended = *flight;
    bpf_map_delete_elem(&flights, &key);
    return true;
}
