#!/usr/bin/env bats
# bats file_tags=guest-v2,guest-v1
# covers: throttle check

load lib/rig
load lib/limits

setup_file() {
    runc_start BUSY --cpus 0.05 -- spin
    cgroup_create POD --cpus 0.05
    runc_start MEMBER --parent "$POD" -- spin
    runc_start FREE -- idle
    wait_until has_been_throttled "$BUSY" 12
    wait_until has_been_throttled "$POD" 12
}

throttled_usec() {
    if [[ $(cgroup_layout) == v2 ]]; then
        cgroup_value "$1" cpu.stat throttled_usec
    else
        echo $(($(cgroup_value "$1" cpu.stat throttled_time) / 1000))
    fi
}

@test "a container's own quota gives the kernel's counters, in microseconds" {
    local periods usec
    periods=$(cgroup_value "$BUSY" cpu.stat nr_throttled) usec=$(throttled_usec "$BUSY")
    run_cgdbg "$BUSY" throttle 1 --json
    assert_success
    assert_between "$(json .lifetime.throttled_periods)" "$periods" \
        "$(cgroup_value "$BUSY" cpu.stat nr_throttled)"
    assert_between "$(json .lifetime.throttled_usec)" "$usec" "$(throttled_usec "$BUSY")"
    assert_json '.quota_cores == 0.05, .period_usec == 100000,
        (.window | .periods <= 12, .throttled_periods > 0,
            (.throttled_pct - 100 * .throttled_periods / .periods | fabs) < 0.01)'
}

@test "a parent's quota is named, though the container's own counters show nothing" {
    assert_equal "$(cgroup_value "$MEMBER" cpu.stat nr_throttled)" 0
    run_cgdbg "$MEMBER" throttle --json
    # shellcheck disable=SC2016 # a jq variable
    assert_json '(.limited_by | endswith($pod)), .quota_cores == 0.05, .lifetime.throttled_periods >= 12,
        .window == null' --arg pod "$POD"
    run_cgdbg "$MEMBER" throttle
    assert_line --regexp "of the periods in which it ran, by the quota of ${POD##*/}: "
    run_cgdbg "$MEMBER" limits --json
    # shellcheck disable=SC2016 # a jq variable
    assert_json '.cpu_cores == 0.05, (.cpu_limited_by | endswith($pod))' --arg pod "$POD"
}

@test "with no quota there is no share, which is not 0%" {
    run_cgdbg "$FREE" throttle 0.1 --json
    assert_json '.quota_cores == "max", .limited_by == null, .window.throttled_pct == null'
    assert_stderr ""
}

@test "check fails on a container's own quota and on its parent's" {
    run_cgdbg "$BUSY" check --min-periods 10
    assert_failure 1
    assert_line --regexp "^THROTTLED $BUSY: "
    run_cgdbg "$MEMBER" check --window 1 --json
    assert_failure 1
    assert_json '.verdict == "fail", .containers[0].findings[0].code == "cpu_throttled"'
}

@test "check passes under its thresholds" {
    run_cgdbg "$FREE" check
    assert_success
    assert_output "PASS 1 container checked"
    run_cgdbg "$BUSY" check --min-periods 100000
    assert_success
    run_cgdbg "$BUSY" check --min-periods 0 --throttle 100
    assert_success
}

@test "check never passes blind" {
    run_cgdbg_blind_to "$(cgroup_dir "$BUSY" cpu)/cpu.stat" "$BUSY" check
    assert_failure 4
    assert_line --regexp "^UNKNOWN $BUSY: .*cpu.stat"
    refute_output --partial PASS
    run_cgdbg "$BUSY" check --window 0.2 --min-periods 100
    assert_failure 4
    assert_line --partial "too short"
}

@test "one bad file leaves the other limits readable" {
    run_cgdbg_blind_to "$(cgroup_dir "$BUSY" cpu)/$(by_layout cpu.max cpu.cfs_quota_us)" \
        "$BUSY" limits --json
    assert_success
    assert_json '.cpu_cores == null, .memory_bytes == "max", .pids_used == 2'
    assert_stderr --partial "unknown"
}

@test "a container with no cgroup of its own gets a sentence, not the host's figures" {
    spawn LOOSE "$WORKLOAD" idle
    run_cgdbg "pid:$LOOSE" throttle
    assert_error 4 "cgroup"
    run_cgdbg "pid:$LOOSE" check
    assert_failure 4
}
