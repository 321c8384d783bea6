#!/usr/bin/env bats
# Finding containers on a host with many processes: what it costs, and that none is missed.
# covers: info list ss top execsnoop
# shellcheck disable=SC2153,SC2154 # the rig sets the variables

load lib/rig
load lib/runtimes

CROWD_SIZE=3000

setup_file() {
    dockerd_start
    docker_start API -- tcp-listen :: 80
    spawn CROWD "$WORKLOAD" fork "$CROWD_SIZE" >"$BATS_FILE_TMPDIR/crowd"
    wait_until grep -qx ready "$BATS_FILE_TMPDIR/crowd"
    pgrep -P "$CROWD" >"$BATS_FILE_TMPDIR/pids"
}

# count_looks ARGS...: runs cgdbg, and sets $looks to its system calls on the crowd's /proc entries.
count_looks() {
    run_command strace -f -qq -e trace=%file -o "$BATS_TEST_TMPDIR/calls" "$CGDBG" "$@"
    assert_success
    looks=$(awk -F '["/]' 'NR == FNR { crowd[$1]; next } $2 in crowd { n++ } END { print n + 0 }' \
        "$BATS_FILE_TMPDIR/pids" "$BATS_TEST_TMPDIR/calls")
}

@test "an applet with a target does not look at the host's other processes" {
    local pid form applet
    pid=$(container_pid "$API")
    for form in "$API" "pid:$pid"; do
        count_looks "$form" info --field host_pid
        assert_output "$pid"
        assert_between "$looks" 0 30
    done
    for applet in ns 'ss -tlnp' 'execsnoop --duration 10ms'; do
        # shellcheck disable=SC2086 # several words
        count_looks "$API" $applet
        assert_between "$looks" 0 30
    done
}

@test "list takes one look at each process, and top takes none after its first list" {
    count_looks list -q
    assert_line "$API"
    assert_between "$looks" "$CROWD_SIZE" $((CROWD_SIZE + 30))
    count_looks top -n 1 -d 0.1
    local first=$looks
    count_looks top -n 20 -d 0.1
    assert_between "$looks" 0 $((first + CROWD_SIZE / 4))
}

@test "runtimes with their own roots are found from their containers' cgroups" {
    ctr_start TASK -- idle
    podman_start POD -- idle
    for name in "$TASK" "$POD"; do
        count_looks "$name" info --field host_pid
        assert_output "$(container_pid "$name")"
        assert_between "$looks" 0 30
    done
}

@test "a name that two daemons with their own roots have is ambiguous" {
    local first
    first=$(container_pid "$API")
    dockerd_start
    docker_start TWIN --name "$API" -- idle
    run_cgdbg "$API" info
    assert_error 3 "pid:$first)"
    assert_stderr --partial "pid:$(container_pid "$TWIN"))"
    # Without this file, as under the system's containerd, nothing leads from the shim to dockerd.
    rm "$(docker_dir)/exec/containerd/containerd.pid"
    run_cgdbg "$API" info
    assert_error 3 ambiguous
}

@test "a stopped container is found though its daemon runs nothing" {
    dockerd_start
    docker_start DONE --no-wait -- exit 3
    rig_docker wait "$DONE"
    run_cgdbg "$DONE" info --field exit_status
    assert_output 3
    run_cgdbg list -aq
    assert_line "$DONE"
}

@test "a container with no cgroup and no runtime is listed, and found by its PID" {
    spawn OUTER unshare --pid --mount --fork --kill-child "$WORKLOAD" idle >"$BATS_TEST_TMPDIR/log"
    wait_until grep -qx ready "$BATS_TEST_TMPDIR/log"
    local pid name
    pid=$(pgrep -P "$OUTER")
    name=pidns-$(stat -Lc %i "/proc/$pid/ns/pid")
    run_cgdbg list -q
    assert_line "$name"
    run_cgdbg "pid:$pid" info --field name
    assert_output "$name"
}

@test "top sees a container with no cgroup that starts while it runs" {
    spawn TOP "$CGDBG" top -d 0.1 --json >"$BATS_TEST_TMPDIR/top" 2>/dev/null
    wait_until grep -q "$API" "$BATS_TEST_TMPDIR/top"
    spawn OUTER unshare --pid --mount --fork --kill-child "$WORKLOAD" idle >"$BATS_TEST_TMPDIR/log"
    wait_until grep -qx ready "$BATS_TEST_TMPDIR/log"
    wait_until grep -q "pidns-$(stat -Lc %i "/proc/$(pgrep -P "$OUTER")/ns/pid")" "$BATS_TEST_TMPDIR/top"
}

@test "info names a container that shares a namespace" {
    runc_start SIDE --net "$API" -- idle
    count_looks "$API" info --field namespaces.net
    assert_output "$SIDE"
    assert_between "$looks" 0 30
}
