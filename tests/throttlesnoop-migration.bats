#!/usr/bin/env bats
# bats file_tags=guest-v2,guest-only
# Inferred stalls, on a kernel that keeps throttled tasks on their run queues.
# covers: throttlesnoop
# shellcheck disable=SC2153 # the rig sets the variables

load lib/rig
load lib/limits
load lib/tracing

# spin_on CPU: moves the container there, and waits until it has been throttled 10 more times.
spin_on() {
    taskset --all-tasks --pid --cpu-list "$1" "$(container_pid "$API")" >/dev/null
    wait_until has_been_throttled "$API" $(($(cgroup_value "$API" cpu.stat nr_throttled) + 10))
}

@test "an inferred stall ends at its refill, also if its task moves to another CPU and back" {
    runc_start API -- await + spin
    start_tracer "$API" throttlesnoop --probes none --json
    container_resume "$API"
    set_quota "$API" 10000
    spin_on 0
    spin_on 1
    spin_on 0
    stop_tracer
    gather_lines
    # A stall that seemed to last until the task came back would add a second or more.
    assert_json "length >= 10, (map(.duration_usec) | add) < $(cgroup_value "$API" cpu.stat throttled_usec) + 500000"
}
