#!/usr/bin/env bats
# bats file_tags=guest-v2,guest-v1,guest-hybrid
# covers: mem io psi

load lib/rig
load lib/limits

MIB=1048576

setup_file() {
    cgroup_create POD --memory 96M --pids 50
    runc_start SHM --parent "$POD" --tmpfs /scratch -- alloc 8 + fill /scratch/data 24
    runc_start SIBLING --parent "$POD" --memory 200M -- alloc 32
}

@test "tmpfs counts in the working set, and the parts add up to the kernel's usage" {
    run_cgdbg "$SHM" mem --json
    assert_success
    assert_near "$(json .current_bytes)" \
        "$(cgroup_value "$SHM" "$(by_layout memory.current memory.usage_in_bytes)")" $MIB
    assert_near "$(json .shmem_bytes)" $((24 * MIB)) $MIB
    assert_near "$(json .anon_bytes)" $((8 * MIB)) $MIB
    assert_json '.working_set_bytes > 31 * 1048576,
        .working_set_bytes == .current_bytes - .inactive_file_bytes,
        .anon_bytes + .file_bytes + .kernel_bytes + .sock_bytes + .remainder_bytes == .current_bytes'
    run_cgdbg "$SHM" mem
    assert_line --regexp "^limit +96MiB +set by ${POD##*/}; .* left$"
}

@test "the tightest ancestor sets the limit, and the room left is that level's" {
    run_cgdbg "$SIBLING" limits --json
    # shellcheck disable=SC2016 # a jq variable
    assert_json '.memory_bytes == 96 * 1048576, (.memory_limited_by | endswith($pod)), .pids == 50,
        .cpu_cores == "max"' --arg pod "$POD"
    local used
    used=$(cgroup_value "$POD" "$(by_layout memory.current memory.usage_in_bytes)")
    assert_near "$(json .memory_headroom_bytes)" $((96 * MIB - used)) $MIB
    run_cgdbg "$SHM" free -b --json
    assert_json_equal .total_bytes $((96 * MIB))
    assert_near "$(json .free_bytes)" $((96 * MIB - used)) $MIB
}

@test "a worker's OOM kill is counted while PID 1 lives, and fails check" {
    runc_start VICTIM --memory 16M -- fork 1 alloc 64
    assert_equal "$(oom_kills "$VICTIM")" 1
    run_cgdbg "$VICTIM" mem --json
    assert_json '.events.oom_kill == 1, .limit_bytes == 16 * 1048576'
    run_cgdbg "$VICTIM" check
    assert_failure 1
    assert_line --regexp "^OOM-KILLED $VICTIM: "
    run_cgdbg "$VICTIM" check --window 0.1
    assert_success
}

@test "a parent's limit counts the oom, and the container the kill" {
    require_layout v2
    cgroup_create TIGHT --memory 24M
    runc_start VICTIM --parent "$TIGHT" -- fork 1 alloc 64
    run_cgdbg "$VICTIM" mem --json
    assert_json '.events.oom == 0, .events.oom_kill == 1, .events.oom_group_kill == 0'
    assert_json_equal '.ancestors[0].oom' "$(cgroup_value "$TIGHT" memory.events.local oom)"

    local victims
    victims=$(cgroup_dir "$VICTIM" memory)
    rig_runc delete --force "$VICTIM"
    assert [ ! -e "$victims" ]
    runc_start SUCCESSOR --parent "$TIGHT" -- idle
    run_cgdbg "$SUCCESSOR" mem --json
    assert_json '.events.oom_kill == 0, .ancestors[0].oom_kill_in_removed == 1'
}

has_high_events() {
    (($(cgroup_value "$1" memory.events high) > 0))
}

@test "memory.high is shown with its events" {
    require_layout v2
    runc_start SLOWED -- await + alloc 17
    echo 16M >"$(cgroup_dir "$SLOWED" memory)/memory.high"
    container_signal "$SLOWED" USR1
    wait_until has_high_events "$SLOWED"
    local before
    before=$(cgroup_value "$SLOWED" memory.events high)
    run_cgdbg "$SLOWED" mem --json
    assert_json '.high_bytes == 16 * 1048576, .limit_bytes == "max"'
    assert_between "$(json .events.high)" "$before" "$(cgroup_value "$SLOWED" memory.events high)"
}

@test "I/O is shown by device name, beside its limit" {
    require_disk DATA
    local disk
    disk=$(disk_of "$DATA")
    runc_start WRITER --bind "$DATA:/data" -- await + fill-direct /data/file 2
    limit_writes "$WRITER" "$disk" $((8 * MIB))
    container_resume "$WRITER"
    run_cgdbg "$WRITER" io --json
    assert_success
    output=$(json ".[] | select(.device == \"$(disk_name "$disk")\")")
    assert_json '.limit_wbps == 8 * 1048576, .limit_rbps == "max", .writes >= 32'
    assert_near "$(json .write_bytes)" $((2 * MIB)) 10%
    run_cgdbg "$WRITER" limits --json
    assert_json '.io[0] | .kind == "wbps", .limit == 8 * 1048576'
}

@test "psi gives the kernel's totals, or says that v1 has none" {
    if [[ $(cgroup_layout) == v1 ]]; then
        run_cgdbg "$SHM" psi
        assert_error 4 "cgroup"
        return
    fi
    run_cgdbg "$SHM" psi 0.1 --json
    assert_json_equal '.[] | select(.resource == "cpu" and .kind == "some").total_usec' \
        "$(sed -n 's/^some.*total=//p' "$(cgroup_dir "$SHM" unified)/cpu.pressure")"
    assert_json 'length == 6, .[].window_pct == 0'
}
