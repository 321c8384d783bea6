#!/usr/bin/env bats
# The rig itself: other tests trust that a container gets what was asked for, and is removed.

load lib/rig

# by_layout V1_FILE V2_FILE
by_layout() {
    if [[ $(cgroup_layout) == v2 ]]; then echo "$2"; else echo "$1"; fi
}

assert_limits() {
    local quota
    quota=$(cgroup_value "$1" "$(by_layout cpu.cfs_quota_us cpu.max)")
    assert_equal "${quota% *}" 50000
    assert_equal "$(cgroup_value "$1" "$(by_layout memory.limit_in_bytes memory.max)")" 67108864
    assert_equal "$(cgroup_value "$1" pids.max)" 40
}

status_field() {
    awk -v key="$2:" '$1 == key { print $2 }' "/proc/$(container_pid "$1")/status"
}

# Runs a session of its own with a frozen container, then the given command. Notes what it made.
doomed_session() {
    # shellcheck disable=SC2016 # expanded by the inner shell
    run_command bash -ec 'source "$1"; session_begin
        runc_start DOOMED -- fork 2
        { echo "$RIG_DIR"; cgroup_folders "$RIG_CGROUP" | cut -d" " -f2; } >"$2/paths"
        container_pids "$DOOMED" >"$2/pids"
        mkdir "$RIG_DIR/mount" && mount -t tmpfs tmpfs "$RIG_DIR/mount"
        rig_runc pause "$DOOMED"
        eval "$3"' - "$REPO/tests/lib/session.bash" "$BATS_TEST_TMPDIR" "$1"
}

assert_session_gone() {
    local paths pids item
    mapfile -t paths <"$BATS_TEST_TMPDIR/paths"
    mapfile -t pids <"$BATS_TEST_TMPDIR/pids"
    assert_equal "${#pids[@]}" 3
    # The session's directory, and at least one cgroup.
    assert [ "${#paths[@]}" -ge 2 ]
    for item in "${paths[@]}"; do wait_until test ! -e "$item"; done
    for item in "${pids[@]}"; do wait_until process_gone "$item"; done
}

@test "a runc container gets its limits" {
    runc_start API --cpus 0.5 --memory 64M --pids 40 --cpuset 0 --nofile 99 -- idle
    assert_limits "$API"
    assert_equal "$(status_field "$API" Cpus_allowed_list)" 0
    grep -qE '^Max open files +99 ' "/proc/$(container_pid "$API")/limits"
}

@test "a parent cgroup gets its limits, and throttles its child" {
    cgroup_create POD --cpus 0.5 --memory 64M --pids 40
    runc_start API --parent "$POD" -- spin 2
    outweigh_the_host
    assert_limits "$POD"
    assert_equal "$(cgroup_dir "$API" memory)" "$(cgroup_dir "$POD" memory)/$API"
    throttled() { (($(cgroup_value "$POD" cpu.stat nr_throttled) > 0)); }
    wait_until throttled
}

@test "a Docker container gets its limits, beneath the session's cgroup" {
    docker_start API --cpus 0.5 --memory 64m --pids-limit 40 -- comm in-docker
    assert_limits "$API"
    assert_equal "$(status_field "$API" Name)" in-docker
    assert_regex "$(cgroup_dir "$API" memory)" "^$(cgroup_dir "$RIG_CGROUP" memory)/"
}

@test "a container gets its user, capabilities, mounts and files" {
    mkdir -p "$BATS_TEST_TMPDIR"/{files/etc,volume}
    echo copied >"$BATS_TEST_TMPDIR/files/etc/note"
    echo bound >"$BATS_TEST_TMPDIR/volume/note"
    runc_start API --read-only --tmpfs /tmp:size=1M --files "$BATS_TEST_TMPDIR/files" --cap KILL \
        --bind "$BATS_TEST_TMPDIR/volume:/data:ro" --jq '.process.cwd = "/etc"' -- idle
    proc=/proc/$(container_pid "$API")
    assert_equal "$(cat "$proc/cwd/note" "$proc/root/data/note")" $'copied\nbound'
    assert_equal "$(status_field "$API" CapEff)" 0000000000000420
    touch "$proc/root/tmp/new"
    run ! touch "$proc/root/new"

    runc_start MAPPED --userns --user 7 -- idle
    assert_equal "$(status_field "$MAPPED" Uid)" 100007
}

@test "containers share the namespaces that they are told to" {
    runc_start API -- tcp-pairs 127.0.0.1 80 2 + tcp-listen ::1 81 + udp-pair 127.0.0.1 53
    runc_start SIDECAR --net "$API" --pid host -- idle
    assert_equal "$(in_netns "$SIDECAR" ss -Htuan | wc -l)" 8
    assert [ "/proc/$(container_pid "$SIDECAR")/ns/pid" -ef /proc/self/ns/pid ]
}

@test "a workload goes step by step, and can be joined and restarted" {
    runc_start API -- await + alloc 16 + fork 2 comm worker , fork 1 + zombies 1
    assert_equal "$(container_pids "$API" | wc -l)" 1
    container_resume "$API"
    assert_near "$(status_field "$API" RssAnon)" 16384 5%
    assert_equal "$(ps -o s=,comm= --ppid "$(container_pid "$API")" | cut -c1-7 | sort | xargs)" \
        'S worke S worke Z workl'
    runc_exec "$API" idle
    assert_equal "$(container_pids "$API" | wc -l)" 6
    runc_restart "$API"
    assert_equal "$(container_pids "$API" | wc -l)" 1
}

@test "a workload ends by itself, and a mistake in it fails at once" {
    runc_start API --no-wait -- lifetime 1
    wait_until process_gone "$(container_pid "$API")"
    run ! runc_start BAD -- alloc lots
    assert_output --partial "'lots' is not a number"
}

@test "what a test starts is gone when it ends" {
    runc_start API -- idle
    docker_start WEB -- idle
    spawn HOST_PROCESS "$WORKLOAD" idle
    pids=("$(container_pid "$API")" "$(container_pid "$WEB")" "$HOST_PROCESS")
    folders=("$(cgroup_dir "$API" cpu)" "$(cgroup_dir "$WEB" cpu)" "$(container_rootfs "$API")")
    for i in 0 1 2; do
        refute process_gone "${pids[i]}"
        assert [ -d "${folders[i]}" ]
    done
    teardown
    for i in 0 1 2; do
        wait_until process_gone "${pids[i]}"
        assert [ ! -e "${folders[i]}" ]
    done
}

@test "a session leaves nothing behind" {
    doomed_session session_end
    assert_success
    assert_session_gone
}

@test "a session leaves nothing behind after SIGKILL" {
    doomed_session 'kill -KILL $$'
    assert_failure 137
    assert_session_gone
}

@test "the terminal takes keys and reports the exit status" {
    # shellcheck disable=SC2016 # expanded by the inner shell
    term_start bash -c 'read -r line; echo "got $line $(stty size)"; read -r; exit 3'
    term_enter 'a b;'
    term_wait '^got a b; 40 120'
    term_keys Enter
    term_wait_exit 3
}

@test "assertions fail when they should" {
    assert_near 104 100 5%
    run ! assert_near 106 100 5%
    run ! assert_near null 0 1
    run ! assert_between 3 1 2
    output='[1, 2]' assert_json '.[] > 0'
    json_check() { output=$1 assert_json "$2"; }
    run ! json_check '[1, 2]' '.[] > 1'
    run ! json_check '[]' '.[] > 0'
    run ! json_check '' 'true'
    equal_check() { output='[]' assert_json_equal '.[]' ''; }
    run ! equal_check
    assert_same a a
    run ! assert_same a b
    run ! assert_same '' ''
    run_command sh -c 'exit 1'
    run ! run_command sh -c 'exit 124'
    run ! run_command sh -c 'exit 139'
    run ! run_command sh -c 'echo "SUMMARY: AddressSanitizer: leak" >&2'
}
