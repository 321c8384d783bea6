#!/usr/bin/env bats
# The verdict on a container that changes, ends or restarts while it is watched.
# covers: why check bundle compare
# shellcheck disable=SC2016 # the scripts for run_cgdbg_meanwhile expand their own variables

load lib/rig
load lib/limits
load lib/why

@test "a pause or a resume in the window gives the state at its end, and says that it changed" {
    runc_start API -- fork 1
    run_cgdbg_meanwhile "runc --root $RIG_DIR/runc pause $API" "$API" why 2 --json
    assert_found frozen critical "paused during the window"
    run_cgdbg_meanwhile "runc --root $RIG_DIR/runc resume $API" "$API" why 2 --json
    assert_json '.findings[] | select(.code == "frozen") | .severity == "info", (.summary | test("has been resumed"))'
    assert_quiet_on stuck_process
}

# These two succeed if the interrupt came within a second, which on a busy machine it may not.
interrupts_early() {
    run_cgdbg_meanwhile 'kill -INT $!' "$API" why 10m --json
    (($(json .window_usec) < 1000000))
}

interrupts_bundle_early() {
    echo old >"$1"
    run_cgdbg_meanwhile 'kill -INT $!' "$API" bundle -o "$1" 10m
    [[ $(<"$1") == old ]] || ! jq -e '.after.monotonic_usec - .before.monotonic_usec >= 1000000' "$1"
}

@test "after an early Ctrl-C throttling is unchecked, and bundle keeps the file that is there" {
    runc_start API --cpus 0.05 -- spin
    wait_until interrupts_early
    assert_failure 4
    assert_json 'any(.unchecked[]; .code == "cpu_throttled" and .reason == "the window was too short"),
        all(.findings[]; .code != "cpu_throttled")'

    local file=$BATS_TEST_TMPDIR/api.json
    wait_until interrupts_bundle_early "$file"
    assert_error 4 "is kept as it was"
    assert_equal "$(<"$file")" old
}

@test "a container that dies at its PID limit also gets what the first sample showed" {
    runc_start API --pids 10 -- fork 9 + await + exit 1
    run_cgdbg_while_it_exits "$API" why 10m --json
    assert_found crash_loop critical "exited during the window"
    assert_found pids_limit critical "10 processes and threads against a limit of 10; [0-9]+ are .* .seen before it exited"
}

# bats test_tags=guest-v2
@test "throttling under an earlier quota is not counted against one that is set in the window" {
    runc_start API --cpus 0.05 -- burst 20 80
    wait_until has_been_throttled "$API" 15
    local quota
    quota=$(cgroup_dir "$API" cpu)/$(by_layout cpu.max cpu.cfs_quota_us)
    by_layout max -1 >"$quota"
    run_cgdbg_meanwhile "echo 200000 >$quota" "$API" why 2 --json
    assert_json 'any(.checked[]; . == "cpu_throttled"), all(.findings[]; .code != "cpu_throttled")'
}

@test "a job that succeeds, in the window or before it, is status 0, and check skips it" {
    docker_start JOB --network none -- await + exit 0
    run_cgdbg_while_it_exits "$JOB" why 10m --json
    assert_success
    assert_json '[.findings[] | .code, .severity] == ["crash_loop", "info"]'
    run_cgdbg "$JOB" why --json
    assert_success
    assert_json '[.findings[] | .code, .severity] == ["crash_loop", "info"]'

    docker_start OTHER_JOB --network none -- await + exit 0
    runc_start API -- idle
    run_cgdbg_meanwhile "kill -USR1 $(container_pid "$OTHER_JOB")" check --window 2 --json
    assert_json 'any(.containers[]; .name == env.API), all(.containers[]; .name != env.OTHER_JOB)'

    cd "$BATS_TEST_TMPDIR"
    "$CGDBG" "$JOB" bundle -o a.json
    "$CGDBG" "$OTHER_JOB" bundle -o b.json
    run_cgdbg compare a.json b.json --json
    assert_json '.same_run == false'
}

@test "a container that exits at once and always restarts is a crash loop each time" {
    docker_start API --network none --no-wait --restart always -- exit 7
    local round
    # The first restarts come fastest, so they are the likeliest to be caught before their record.
    for round in {1..6}; do
        echo "round $round"
        run_why "$API" 1
        assert_found crash_loop critical ''
    done
}

@test "a process that is gone while its daemon is too stuck to record it is still a crash loop" {
    dockerd_start
    docker_start API --network none --restart always -- idle
    local count
    restarted() { [[ $(rig_docker inspect --format '{{.RestartCount}} {{.State.Status}}' "$API") == "$1 running" ]]; }
    for count in 1 2; do
        container_kill "$API"
        wait_until restarted $count
    done
    local pid
    pid=$(container_pid "$API")
    kill -STOP "$(dockerd_pid)"
    defer kill -CONT "$(dockerd_pid)"
    kill -KILL "$pid"
    wait_until process_gone "$pid"
    run_why "$API"
    assert_found crash_loop critical "exited again, after 2 restarts"
    run_cgdbg why 0.1 --json
    assert_json '.[] | select(.name == env.API) | .findings[0].code == "crash_loop"'
}

# bats test_tags=guest-v1
@test "with the OOM killer off, a process held at the limit fails check, and why says so" {
    require_layout v1 hybrid
    runc_start API --memory 16M -- await + alloc 64
    local control
    control=$(cgroup_dir "$API" memory)/memory.oom_control
    echo 1 >"$control"
    run_cgdbg "$API" check
    assert_success
    container_resume "$API" --no-wait
    wait_until grep -qx 'under_oom 1' "$control"
    run_cgdbg "$API" check
    assert_failure 1
    assert_line --regexp "^OUT-OF-MEMORY $API: .*OOM killer is off"
    run_why "$API" 0.1
    assert_found oom_killer_off critical "OOM killer is off"
}

@test "of its own memory limit and its pod's, the fuller one is the finding" {
    cgroup_create POD --memory 128M
    runc_start OTHER --parent "$POD" -- alloc 64
    runc_start API --parent "$POD" --memory 64M -- alloc 59
    run_why "$API" 0.1
    assert_found memory_near_limit 'warning|critical' "of the 128MiB limit of ${POD##*/}: "
}
