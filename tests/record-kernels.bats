# bats file_tags=guest-only
# The recorder on cgroup v2, on the oldest kernel, and where a test may set the clock.
# covers: record timeline
# shellcheck disable=SC2016,SC2153,SC2154 # jq's variables; the rig and the helpers set the others

load lib/rig
load lib/recording
load lib/why

is_throttled() {
    (($(cgroup_value "$API" cpu.stat nr_throttled) > 0))
}

# bats test_tags=guest-v2,guest-5-10
@test "it records the kernel's counters, and an OOM kill with its last figures" {
    local before after
    start_recorder -d 1
    runc_start API --cpus 0.05 --memory 32M -- alloc 8 + fork 1 spin + await + alloc 64
    wait_until is_throttled
    before=$(cgroup_value "$API" cpu.stat nr_throttled)
    wait_for_window "$API"
    after=$(cgroup_value "$API" cpu.stat nr_throttled)
    write_setting "$(cgroup_dir "$API" cpu)/cpu.max" max
    container_signal "$API" USR1
    wait_until slowly has_death_bundle "$API"
    stop_recorder
    refute_stderr --partial 'will be missing'

    run_cgdbg "$API" throttle --at "$moment" --json
    assert_json '.quota_cores == 0.05,
        (.lifetime.throttled_periods | . >= $before and . <= $after)' --argjson before "$before" --argjson after "$after"
    run_cgdbg "$API" timeline --json
    assert_json '([.events[].kind] | join(" ") | test("start .*oom_kill .*exit")),
        any(.events[]; .exit_status == 137 and (.summary | test("OOM killer"))), .samples[0].limit_bytes == 32 * 1048576'
}

step_clock() {
    date --set "$1 seconds" >/dev/null
}

# bats test_tags=guest-v2
@test "a step of the clock, forward or back, is an event, and the recording goes on" {
    runc_start API -- idle
    start_recorder -d 1
    step_clock +7200
    wait_for_rounds 2
    local ahead=$moment
    step_clock -7200
    wait_for_rounds 2
    stop_recorder

    run_cgdbg "$API" list --at "$moment" --json
    assert_json_equal '.[0].state' running
    # Only now is the time of the second file in the past again.
    defer step_clock -7200
    step_clock +7200
    run_cgdbg "$API" list --at "$ahead" --json
    assert_json_equal '.[0].state' running
    run_cgdbg timeline --since 3h --json
    assert_json '[.events[] | select(.kind == "clock").summary] | sort | length == 2,
        (.[0] | test("set back by (2h|1h59m)")), (.[1] | test("set forward by (2h|1h59m)"))'
}
