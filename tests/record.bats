#!/usr/bin/env bats
# bats file_tags=long,alone
# The recorder, and --at. It reads every container on the machine, so no other test runs beside it.
# covers: record why check top list throttle mem io psi bundle
# shellcheck disable=SC2016,SC2153,SC2154 # jq's variables; the rig and the helpers set the others

load lib/rig
load lib/recording
load lib/why
load lib/dead

# The recorder's figure lies between two of the kernel's, read before and after.
@test "a recorded sample has the kernel's counters, and outlasts its container" {
    runc_start API --cpus 0.2 --memory 128M -- alloc 48 + spin
    start_recorder
    local before after
    before=$(cgroup_value "$API" cpu.stat nr_throttled)
    wait_for_window "$API"
    after=$(cgroup_value "$API" cpu.stat nr_throttled)
    # On cgroup v1, a new machine may not count I/O yet.
    run_cgdbg "$API" io
    local live_io_status=$status
    container_kill "$API"
    rig_runc delete --force "$API"
    stop_recorder

    run_cgdbg "$API" throttle --at "$moment" --json
    assert_success
    assert_between "$(json .lifetime.throttled_periods)" "$before" "$after"
    assert_json '.quota_cores == 0.2, .window.throttled_periods > 0'
    run_cgdbg "$API" mem --at "$moment" --json
    assert_json_equal .limit_bytes $((128 << 20))
    assert_near "$(json .anon_bytes)" $((48 << 20)) 5%
    refute_stderr --partial I/O
    run_cgdbg "$API" psi --at "$moment" --json
    assert_json '.[0].resource == "cpu", .[0].window_pct > 10'
    run_cgdbg "$API" io --at "$moment"
    assert_equal "$status" "$live_io_status"
    run_cgdbg list --at "$moment" --json
    assert_json 'any(.name == $name and .state == "running" and .runtime == "runc")' --arg name "$API"
    run_cgdbg "$API" top --at "$moment" --json
    assert_json '.containers[0].throttled_pct > 50, .processes[0].pid == 1, .processes[0].command == "workload"'
    assert_near "$(json '.processes[0].rss_bytes')" $((48 << 20)) 10%
    run_cgdbg "$API" check --at "$moment" --window 500ms --min-periods 1
    assert_failure 1
    assert_output --partial THROTTLED
}

@test "why --at judges that moment, leaves unchecked what was not recorded, and equals its bundle" {
    runc_start API -- spin
    start_recorder
    wait_for_window "$API"
    local calm=$moment
    set_quota "$API" 10000
    wait_for_rounds 6
    stop_recorder

    run_cgdbg "$API" why --at "$calm" --json
    assert_quiet_on cpu_throttled
    assert_json 'any(.unchecked[]; .code == "file_missing" and (.reason | test("recording has no")))'
    run_cgdbg why "$API" 1 --at "$moment" --json
    assert_found cpu_throttled 'warning|critical' ''
    assert_near "$(json .window_usec)" 1000000 40%
    local findings next
    findings=$(json '.findings | tojson')
    read -ra next <<<"$(json '.findings[0].next')"
    run_cgdbg "${next[@]:1}"
    assert_success
    assert_output --partial '0.1 CPU'

    run_cgdbg "$API" bundle 1 --at "$moment" -o "$BATS_TEST_TMPDIR/then.json"
    run_cgdbg why --from "$BATS_TEST_TMPDIR/then.json" --json
    assert_equal "$(json '.findings | tojson')" "$findings"
}

@test "live why says when the trouble began, and that a limit changed and a neighbour started then" {
    runc_start API -- spin
    start_recorder
    wait_for_window "$API"
    runc_start BATCH -- idle
    wait_for_window "$BATCH"
    local changed=$EPOCHSECONDS
    set_quota "$API" 10000
    wait_for_rounds 10
    run_cgdbg "$API" why 1 --no-trace --json
    assert_found cpu_throttled 'warning|critical' ''
    output=$(json '.findings[] | select(.code == "cpu_throttled")')
    assert_between "$(json '.began | fromdate')" $((changed - 1)) $((changed + 2))
    assert_json '.may_be_older == false, any(.changes[]; test("CPU limit changed from none to 0.1 CPUs$"))'
    assert_json 'any(.changes[]; test("the container " + $name + " started"))' --arg name "$BATCH"
    run_cgdbg "$API" why 500ms --no-trace
    assert_line --regexp '^ +Began: +20.*Z, [0-9.]+s earlier$'
}

@test "a trouble that was there when the recording began is not said to have begun then" {
    runc_start API --cpus 0.1 -- spin
    wait_until is_older_than "$API" 2
    start_recorder
    wait_for_rounds 4
    run_cgdbg "$API" why 1 --no-trace --json
    assert_json '.findings[] | select(.code == "cpu_throttled") | .may_be_older and .changes == []'
}

is_older_than() {
    (($("$CGDBG" "$1" list --json | jq '.[0].age_usec') > $2 * 1000000))
}

@test "a leak that is too slow for the window is found in the recording" {
    start_recorder
    runc_start API --memory 16M -- alloc 6 + grow-slowly 256
    wait_for_window "$API"
    wait_for_rounds 28
    run_cgdbg "$API" why 1 --no-trace --json
    assert_found memory_growth 'warning|critical' '^Memory grows by 2[0-9]{2}KiB a second.*PID 1 '
    CGDBG_RECORDING=$BATS_TEST_TMPDIR/none run_cgdbg "$API" why 1 --no-trace --json
    assert_quiet_on memory_growth
}

@test "a container that lives for a second appears, with its status and its last figures" {
    start_recorder -d 5
    runc_start JOB --no-wait -- alloc 32 + sleep 1000 + exit 7
    wait_until has_event "$JOB" exit
    run_cgdbg "$JOB" timeline --json
    assert_json '[.events[] | select(.kind != "gap").kind] == ["start", "exit"]'
    assert_json '.events[] | select(.kind == "exit") | .summary == "exited with status 7"'
    # Its one sample may be from before it had allocated, so the size is checked on the peak.
    assert_json '.samples[0].working_set_bytes > 0'
    run_cgdbg "$JOB" mem --at 0 --json
    assert_stderr --partial 'these are its last figures'
    assert_near "$(json .peak_bytes)" $((32 << 20)) 15%
}

@test "an exit names the signal and its sender, and an OOM kill the killer" {
    start_recorder
    runc_start VICTIM -- idle
    runc_start SHARER --pid "$VICTIM" -- idle
    runc_start HOG --memory 32M -- await + alloc 64
    wait_for_window "$HOG"
    kill -KILL "$(container_pid "$SHARER")"
    container_signal "$HOG" USR1
    wait_until has_event "$SHARER" exit
    wait_until has_event "$HOG" exit
    run_cgdbg "$SHARER" timeline
    assert_output --regexp "was killed by SIGKILL from [a-z-]+ \(host PID $BASHPID\); its status is 137"
    run_cgdbg "$HOG" timeline --json
    assert_json '[.events[].kind] | index("oom_kill") < index("exit")'
    assert_json 'any(.events[]; .summary | test("killed by the OOM killer"))'
    wait_until has_death_bundle "$HOG"
    rig_runc delete --force "$HOG"
    run_cgdbg "$HOG" why --json
    assert_found oom_kill critical ''
}

@test "a pause, a rename, a new image and a change of health are events" {
    start_recorder
    docker_start API --network none --health-cmd '/workload exit 1' --health-interval 2s --health-retries 1 -- idle
    wait_for_window "$API"
    wait_until has_event "$API" health
    rig_docker pause "$API"
    wait_until has_event "$API" pause
    run_cgdbg "$API" list --at 0 --json
    assert_json '.[0].state == "paused", .[0].health == "unhealthy"'
    rig_docker unpause "$API"
    wait_until has_event "$API" resume
    rig_docker rm --force "$API"
    rig_docker tag "$DOCKER_IMAGE" "$API:v2"
    defer rig_docker rmi "$API:v2"
    DOCKER_IMAGE=$API:v2 docker_start API --name "$API" --network none --memory 64m -- idle
    wait_until has_event "$API" image
    run_cgdbg "$API" timeline
    assert_output --partial "its image changed from workload to $API:v2"
    assert_output --partial 'its memory limit changed from none to 64MiB'
    defer rig_docker rm --force "new-$API"
    rig_docker rename "$API" "new-$API"
    wait_until has_event "new-$API" rename
}

@test "why finds the death of a container that was removed at once, with its last log line" {
    dockerd_shared
    start_recorder
    docker_start API --rm --network none -- await + complain $'panic: cannot open the ledger\n' + exit 2
    wait_for_window "$API"
    container_signal "$API" USR1
    wait_until has_death_bundle "$API"
    wait_until is_removed "$API"
    run_cgdbg why "$API" --json
    assert_found exit_cause 'warning|critical' 'exited with status 2.*panic: cannot open the ledger'
    assert_stderr --partial 'no longer exists'
    assert_equal "$(stat -c %a "$(json .death_bundle)" "$CGDBG_RECORDING" | xargs)" '600 700'
    wait_for_rounds 4
    run_cgdbg "$API" why --at "$moment" --json
    assert_found exit_cause 'warning|critical' 'cannot open the ledger'
    run_cgdbg "$API" mem --at "$moment"
    assert_error 3 'for its last figures, use --at'
}

is_removed() {
    ! rig_docker inspect "$1" &>/dev/null
}

@test "why on a restarted container has the status that Docker forgot, and who sent the signal" {
    dockerd_shared
    start_recorder
    docker_start API --restart always --network none -- idle
    wait_for_window "$API"
    kill -KILL "$(container_pid "$API")"
    wait_until has_death_bundle "$API"
    wait_until has_event "$API" start restarted
    run_cgdbg "$API" why 500ms --no-trace --json
    assert_regex "$(finding exit_cause)" "^An earlier run was killed .*SIGKILL.*came from [a-z-]+ \(host PID $BASHPID\)"
}

@test "an OOM kill before the recording is not said to have begun at the last sample" {
    dockerd_shared
    docker_start API --memory 32M --restart always --network none -- await + alloc 64
    local first
    first=$(container_pid "$API")
    container_signal "$API" USR1
    wait_until runs_again "$API" "$first"
    wait_until is_older_than "$API" 2
    start_recorder
    wait_for_window "$API"
    run_cgdbg "$API" why 500ms --no-trace --json
    assert_json '.findings[] | select(.code == "oom_kill") | .began == null or .may_be_older'
}

runs_again() {
    [[ $(rig_docker inspect -f '{{.State.Pid}}' "$1") != @(0|"$2") ]]
}

@test "a run that is too short to be seen is taken from its engine's record" {
    dockerd_shared
    start_recorder
    kill -STOP "$recorder"
    docker_run_to_end JOB -- complain $'fatal: no such table\n' + exit 3
    kill -CONT "$recorder"
    wait_until has_death_bundle "$JOB"
    run_cgdbg "$JOB" timeline --json
    assert_json '[.events[] | select(.kind != "gap").kind] == ["start", "exit"]'
    rig_docker rm "$JOB"
    run_cgdbg "$JOB" why --json
    assert_found exit_cause 'warning|critical' 'status 3.*no such table'
}

@test "a clean exit saves no bundle, and a crash loop only a few" {
    start_recorder
    runc_start JOB -- await + exit 0
    runc_start LOOP -- await + exit 1
    wait_for_window "$LOOP"
    container_signal "$JOB" USR1
    local run
    for run in {1..7}; do
        container_signal "$LOOP" USR1
        wait_until has_events "$run" "$LOOP" exit
        runc_restart "$LOOP"
        wait_until has_events $((run + 1)) "$LOOP" start
    done
    stop_recorder
    assert_equal "$(find "$CGDBG_RECORDING" -name "death-*$LOOP*" | wc -l)" 5
    assert_equal "$(find "$CGDBG_RECORDING" -name "death-*$JOB*" | wc -l)" 0
}

@test "without BPF, an exit has the status that the engine recorded" {
    docker_start API --network none -- await + exit 9
    printf '#!/bin/sh\nexec setpriv --bounding-set=-bpf,-perfmon,-sys_admin %s "$@"\n' "$CGDBG" >"$BATS_TEST_TMPDIR/cgdbg"
    chmod +x "$BATS_TEST_TMPDIR/cgdbg"
    CGDBG=$BATS_TEST_TMPDIR/cgdbg start_recorder
    container_signal "$API" USR1
    wait_until has_event "$API" exit 'status 9'
    stop_recorder
    assert_stderr --partial 'senders of signals will be missing'
}

@test "top --at steps back and forward with the arrow keys" {
    runc_start API -- await + alloc 64
    start_recorder -d 1
    wait_for_rounds 1
    local small=$moment
    container_resume "$API"
    wait_for_rounds 1
    stop_recorder
    term_start "$CGDBG" "$API" top --at "$small" --dir "$CGDBG_RECORDING"
    term_wait "$API .* [0-9.]+[KM]iB"
    refute_regex "$(term_screen)" '6[45].[0-9]MiB'
    term_keys '}'
    term_wait "$API .* 6[45].?[0-9]?MiB"
    term_keys Right
    term_wait 'the recording ends at'
    term_keys '{'
    term_keys Left
    term_wait 'the recording begins at'
    term_keys q
    term_wait_exit 0
}
