#!/usr/bin/env bats
# covers: limits nproc free top metrics check

load lib/rig
load lib/limits

setup_file() {
    runc_start BUSY --cpus 0.1 --memory 64M --nofile 77 -- comm main + alloc 16 + spin-procs 1
    runc_start QUIET --cpus 1.5 -- idle
    wait_until has_been_throttled "$BUSY" 3
}

@test "a busy container limited to 0.5 CPU is reported throttled" {
    runc_start HALF --cpus 0.5 -- spin 8
    outweigh_the_host
    wait_until has_been_throttled "$HALF"
    run_cgdbg "$HALF" throttle
    assert_line --index 0 --partial "quota 0.5 CPU (50ms/100ms)"
    assert_line --regexp '^Throttled in [0-9.]+% of the periods in which it ran'
}

@test "bursts are explained when the average is far below the quota" {
    runc_start BURSTY --cpus 0.1 -- burst 25 600
    wait_until has_been_throttled "$BURSTY" 3
    run_cgdbg "$BURSTY" throttle 1.5
    assert_line --partial "bursts use up 10ms/100ms, though the average is"
}

@test "throttling that has ended is in the lifetime and not in the window" {
    runc_start ONCE --cpus 0.05 -- alloc 32
    wait_until has_been_throttled "$ONCE"
    run_cgdbg "$ONCE" throttle 0.3 2 --json
    assert_json '.[1] | .lifetime.throttled_periods > 0, .window.throttled_periods == 0' --slurp
}

@test "with no target, throttle ranks containers" {
    run_cgdbg throttle 0.5 --json
    assert_json "map(.name) | index(\"$BUSY\") != null and index(\"$BUSY\") < index(\"$QUIET\")"
}

@test "a container that exits during the window is status 3" {
    runc_start BRIEF -- await + exit
    run_cgdbg_while_it_exits "$BRIEF" throttle 10m
    assert_error 3 "$BRIEF"
}

@test "nproc rounds the quota up, and keeps within the cpuset" {
    require_cpus 2
    run_cgdbg "$BUSY" nproc
    assert_output 1
    run_cgdbg "$QUIET" nproc
    assert_output 2
    runc_start PINNED --cpus 2 --cpuset 0 -- idle
    run_cgdbg "$PINNED" nproc
    assert_output 1
    run_cgdbg "$PINNED" limits --json
    assert_json '.cpu_cores == 1, .cpuset == "0", .cpu_quota_usec == 200000'
}

@test "free has the layout of procps, with the container's figures" {
    run_cgdbg "$BUSY" free -m
    assert_line --index 0 "$(free | head -1)"
    assert_line --index 1 --regexp '^Mem: {14}64 {10}1[67] '
    assert_equal "${#lines[1]}" "$(free -m | awk 'NR == 2 { print length }')"
    run_cgdbg "$BUSY" free -h
    assert_line --index 1 --regexp '^Mem: +64Mi +1[67]Mi '
    run_cgdbg "$QUIET" free -k
    assert_line --index 1 --regexp "^Mem: +$(awk '/^MemTotal/ { print $2 }' /proc/meminfo) "
}

@test "limits shows the open files of the process nearest to its limit" {
    run_cgdbg "$BUSY" limits --json
    assert_json '.open_files == 77, .open_files_used >= 3'
}

@test "a burst allowance is shown" {
    local file
    file=$(cgroup_dir "$QUIET" cpu)/$(by_layout cpu.max.burst cpu.cfs_burst_us)
    [[ -e $file ]] || skip "this kernel has no CPU bursts"
    echo 20000 >"$file"
    run_cgdbg "$QUIET" limits --json
    assert_json_equal .cpu_burst_usec 20000
}

@test "check with nothing to check is status 3, unless that is allowed" {
    run_cgdbg_on_empty_host check
    assert_error 3 "--allow-empty"
    run_cgdbg_on_empty_host check --allow-empty
    assert_success
    assert_output "PASS 0 containers checked"
}

@test "check of all containers gives each its verdict, and a failure outranks the unknown" {
    run_cgdbg_blind_to "$(cgroup_dir "$QUIET" cpu)/cpu.stat" check --min-periods 2 --json
    assert_failure 1
    assert_json "[.containers[] | {(.name): .verdict}] | add |
        .[\"$BUSY\"] == \"fail\", .[\"$QUIET\"] == \"unknown\""
}

@test "piped, top prints samples in the order asked for" {
    run_cgdbg top -n 2 -d 0.5 --json
    assert_equal "${#lines[@]}" 2
    output=${lines[1]}
    assert_json ".containers | map(.name) | index(\"$BUSY\") != null and index(\"$BUSY\") < index(\"$QUIET\")"
    output=$(json ".containers[] | select(.name == \"$BUSY\")")
    assert_between "$(json .cpu_pct)" 3 14
    assert_json '.pids == 2, .throttled_pct > 0, .limit_bytes == 64 * 1048576'
    assert_near "$(json .working_set_bytes)" $((17 << 20)) 10%
    run_cgdbg top -n 1 --order size
    assert_error 2 "one of cpu, throttle, mem"
}

# top_shows NAME FILTER: of its row in the last whole sample, which is null if it has none.
top_shows() {
    tail -n 2 "$BATS_TEST_TMPDIR/samples" | head -n 1 |
        jq -es "length == 1 and (.[0].containers | map(select(.name == \"$1\"))[0] | $2)" &>/dev/null
}

# bats test_tags=guest-v2
@test "a running top follows limits that change, and containers that come and go" {
    local pod
    cgroup_create pod
    runc_start FIRST --parent "$pod" -- idle
    runc_start SECOND --parent "$pod" -- idle
    spawn TOP "$CGDBG" top -d 0.2 --json >"$BATS_TEST_TMPDIR/samples" 2>/dev/null
    wait_until awk 'END { exit NR < 4 }' "$BATS_TEST_TMPDIR/samples"

    cgroup_limit "$pod" 0.7 $((48 << 20)) ''
    wait_until top_shows "$FIRST" '.quota_cores == 0.7 and .limit_bytes == 48 * 1048576'
    top_shows "$SECOND" '.quota_cores == 0.7 and .limit_bytes == 48 * 1048576'
    container_kill "$FIRST"
    runc_start THIRD --parent "$pod" --cpus 0.3 -- fork 2
    wait_until top_shows "$THIRD" '.quota_cores == 0.3 and .pids == 3'
    top_shows "$FIRST" '. == null'
}

@test "with a target, top ranks its processes against its limits" {
    run_cgdbg "$BUSY" top -n 1 --json
    assert_json '.processes | length == 2, .[0].pid != 1, .[1].pid == 1,
        (.[0] | (.cpu_of_limit_pct - 10 * .cpu_pct | fabs) < 0.1),
        (.[1] | (.rss_of_limit_pct - .rss_bytes / 671088.64 | fabs) < 0.1)'
}

@test "promtool accepts metrics, whose figures are the kernel's" {
    local file=$BATS_TEST_TMPDIR/out/cgdbg.prom before
    mkdir "${file%/*}"
    echo old >"$file"
    before=$(cgroup_value "$BUSY" cpu.stat nr_throttled)
    run_cgdbg metrics -o "$file"
    assert_output ""
    assert_equal "$(ls -A "${file%/*}")" cgdbg.prom
    assert_equal "$(stat -c %a "$file")" 644
    promtool check metrics <"$file"
    assert_between "$(awk "/^cgdbg_cpu_throttled_periods_total.*\"$BUSY\"/ { print \$2 }" "$file")" \
        "$before" "$(cgroup_value "$BUSY" cpu.stat nr_throttled)"
    run cat "$file"
    assert_line "cgdbg_memory_limit_bytes{container=\"$BUSY\",pod=\"\",namespace=\"\"} 67108864"
    assert_line "cgdbg_memory_limit_bytes{container=\"$QUIET\",pod=\"\",namespace=\"\"} +Inf"
}

@test "metrics says why it cannot write, and replaces no device" {
    run_cgdbg "$BUSY" metrics -o "$BATS_TEST_TMPDIR/missing/file"
    assert_error 4 "No such file"
    mkfifo "$BATS_TEST_TMPDIR/fifo"
    run_cgdbg "$BUSY" metrics -o "$BATS_TEST_TMPDIR/fifo"
    assert_error 2 "not a regular file"
}

@test "text names a pod's cgroup briefly and fits 100 columns, and JSON has the path" {
    local applet pod=$RIG_CGROUP/kubepods-burstable-pod0f3c1a52_7d1e_4b8a_9c55_2e6f7a8b9c0d.slice
    defer cgroup_remove "$pod"
    cgroup_folders "$pod" | cut -d' ' -f2 | xargs mkdir -p
    [[ $pod != /* ]] || cgroup_delegate "${pod%/*}"
    cgroup_limit "$pod" 0.05 '' ''
    runc_start APP --parent "$pod" --memory 64M -- spin
    is_throttled() { [[ $("$CGDBG" "$APP" throttle --json | jq '.lifetime.throttled_periods > 2') == true ]]; }
    wait_until is_throttled
    run_cgdbg "$APP" limits
    assert_line --regexp '^cpu +0.05 +- +pod$'
    assert_line --regexp '^memory +64MiB .* container \(.* left\)$'
    run_cgdbg "$APP" check --min-periods 1 --json
    # shellcheck disable=SC2016 # jq's variable
    assert_json '.containers[0].findings[0] | (.summary | test("quota of its pod")), (.limited_by | endswith($pod))' \
        --arg pod "$pod"
    run_cgdbg "$APP" info
    assert_line --regexp '^restarts +not recorded$'
    for applet in limits mem throttle; do
        run_cgdbg "$APP" "$applet"
        refute_output --partial kubepods
    done
    # script gives it a terminal, here a wide one.
    run_command script -qc "stty cols 200; for words in throttle 'check --min-periods 1' 'why --no-trace 0.2'; do
        $CGDBG --color=never $APP \$words 2>/dev/null; done" /dev/null </dev/null
    assert_line --partial THROTTLED
    refute_line --regexp $'^[^\r]{101}'
}
