#!/usr/bin/env bats
# bats file_tags=alone
# covers: perfstat

load lib/rig

setup_file() {
    runc_start BUSY --cpus 0.5 -- spin 2
    runc_start QUIET -- idle
}

cpu_usec() {
    if [[ $(cgroup_layout) == v2 ]]; then
        cgroup_value "$1" cpu.stat usage_usec
    else
        echo $(($(cgroup_value "$1" cpuacct.usage) / 1000))
    fi
}

is_counting() {
    [[ $(readlink /proc/"$1"/fd/*) == *perf_event* && $(<"/proc/$1/wchan") == *poll* ]]
}

# start_counting ARGS...: runs cgdbg in the background, until its counters are open and it waits.
start_counting() {
    "$CGDBG" "$@" >"$BATS_TEST_TMPDIR/out" 2>"$BATS_TEST_TMPDIR/err" 3>&- &
    counting=$!
    wait_until is_counting "$counting"
}

# Sets $status, $output and $stderr, as run does.
# shellcheck disable=SC2034 # the assertions read them
finish_counting() {
    status=0
    wait "$counting" || status=$?
    output=$(<"$BATS_TEST_TMPDIR/out") stderr=$(<"$BATS_TEST_TMPDIR/err")
}

# bats test_tags=guest-v2,guest-v1
@test "a container limited to 0.5 CPU counts 0.5, with a busy process outside it" {
    spawn OUTSIDE "$WORKLOAD" spin
    run_cgdbg "$BUSY" perfstat 2 --json
    assert_success
    assert_stderr ''
    read -r cores elapsed clock unit < <(json '[.cpu_cores, .elapsed_usec, (.events[0] | .value, .unit)] | @tsv')
    assert_near "$cores" 0.5 0.06
    assert_near "$clock" "$((elapsed / 2))" 12%
    assert_equal "$unit" usec
}

# bats test_tags=guest-v2,guest-v1
@test "processes forked later are counted, and Ctrl-C prints what there is" {
    runc_start API -- await + fork 3 alloc 16
    start_counting "$API" perfstat 10m -e page-faults,task-clock --json
    before=$(cpu_usec "$API")
    container_resume "$API"
    used=$(($(cpu_usec "$API") - before))
    faults=0
    for pid in $(container_pids "$API"); do
        [[ $pid == "$(container_pid "$API")" ]] || faults=$((faults + $(cut -d' ' -f10 "/proc/$pid/stat")))
    done
    kill -INT "$counting"
    finish_counting
    assert_success
    # The parent adds a few faults of its own after each fork.
    assert_between "$(json '.events[0].value')" "$((faults * 95 / 100))" "$((faults + 200))"
    assert_near "$(json '.events[1].value')" "$used" 50%
}

@test "the layout is perf stat's, and what perf cannot count is not supported" {
    run_cgdbg "$BUSY" perfstat 0.2
    assert_success
    assert_line " Performance counter stats for '$BUSY':"
    assert_line --regexp '^ {10,15}[0-9]+\.[0-9]{2} msec task-clock {23}# +0\.[0-9]{3} CPUs utilized$'
    assert_line --regexp '^ +0\.[0-9]{9} seconds time elapsed$'

    events=cycles,instructions,cache-misses,branch-misses,cs
    run_cgdbg "$BUSY" perfstat 0.2 -x, -e "$events"
    assert_success
    assert_same "$(sed -E 's/^[0-9]+/N/' <<<"$output" | cut -d, -f1-3)" \
        "$(perf stat -a -x, -e "$events" sleep 0.01 2>&1 | sed -E 's/^[0-9]+/N/' | cut -d, -f1-3)"
    run_cgdbg "$BUSY" perfstat 0.1 --json
    assert_json '.events[] | (.state == "counted") == (.value != null)'
}

# bats test_tags=guest-v2,guest-v1
@test "-I prints each interval, and they add up to the duration" {
    run_cgdbg "$BUSY" perfstat 1200ms -I 400 -e task-clock --json
    assert_success
    assert_json 'length == 3 and (map(.elapsed_usec) | add | . >= 1200000 and . < 1500000)' --slurp
    run_cgdbg "$QUIET" perfstat 0.4 -I 400 -x ';' -e cs
    assert_output --regexp '^ +0\.[0-9]{9};0;;cs;0;100\.00;;$'
}

# bats test_tags=guest-v2,guest-v1
@test "with no target, containers stand side by side" {
    run_cgdbg perfstat 1 -e task-clock --json
    assert_success
    assert_near "$(json ".[] | select(.name == \"$BUSY\") | .cpu_cores")" 0.5 0.1
    assert_json_equal ".[] | select(.name == \"$QUIET\") | .events[0].value" 0
    run_cgdbg perfstat 0.1 -e task-clock
    assert_line --index 0 --regexp '^NAME +ELAPSED +CPUS +IPC +COVERED% +task-clock$'
    assert_line --regexp "^$QUIET +[0-9.]+ms +0 +- +100.0 +0s$"
}

# bats test_tags=guest-v2,guest-v1
@test "a container that exits leaves its counts, the time covered, and status 3" {
    runc_start API --cpus 0.2 -- spin
    start_counting "$API" perfstat 10m -e task-clock --json
    container_kill "$API"
    finish_counting
    assert_failure 3
    assert_stderr --regexp "^cgdbg: $API exited after [0-9.]+m?s; the counts cover only that time$"
    assert_json '.exited and .elapsed_usec > 0 and .elapsed_usec < 120e6 and .events[0].value > 0'
}

@test "a terminal shows a countdown" {
    term_start "$CGDBG" "$BUSY" perfstat 10m
    term_wait '^counting: 59[0-9] s left'
    term_keys C-c
    term_wait_exit 0
    term_wait 'seconds time elapsed'
    run ! term_shows counting:
}

# bats test_tags=guest-v2,guest-v1
@test "the open-file limit is raised where it can be, and explained where it cannot" {
    many=$(printf 'cs,%.0s' {1..63})cs
    run_command prlimit --nofile=48:4096 "$CGDBG" "$QUIET" perfstat 10ms -e "$many" -x,
    assert_success
    assert_equal "${#lines[@]}" 64
    run_command prlimit --nofile=48:48 "$CGDBG" "$QUIET" perfstat 10ms -e "$many"
    assert_error 4 "up to $((64 * $(getconf _NPROCESSORS_ONLN))) descriptors"
}

# It changes the whole machine. On v1, a CPU does not return to the cpusets that lost it.
# bats test_tags=guest-only,guest-v2
@test "an offline CPU is left out" {
    defer sh -c 'echo 1 >/sys/devices/system/cpu/cpu1/online'
    echo 0 >/sys/devices/system/cpu/cpu1/online
    run_cgdbg "$BUSY" perfstat 1 -e task-clock --json
    assert_success
    assert_near "$(json .cpu_cores)" 0.5 0.1
}

@test "wrong arguments are named" {
    run_cgdbg "$QUIET" perfstat -e cyclez
    assert_error 2 "no event is named 'cyclez'"
    run_cgdbg "$QUIET" perfstat soon
    assert_error 2 "not 'soon'"
    run_cgdbg "pid:$$" perfstat
    assert_error 4 'no perf_event cgroup of its own'
}

# bats test_tags=guest-v2,guest-v1
@test "a missing capability is named" {
    (($(</proc/sys/kernel/perf_event_paranoid) > 0)) || skip "this machine lets anyone count"
    run_cgdbg_without perfmon,sys_admin "$QUIET" perfstat
    assert_error 4 CAP_PERFMON
}
