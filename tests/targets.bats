#!/usr/bin/env bats
# Docker and runc containers, every form of a target, and what `info`, `ns` and `caps` say.
# covers: info list ns caps

load lib/rig
load lib/limits

setup_file() {
    dockerd_start
    docker_start API --label com.docker.compose.project=shop --user 12 \
        --label "com.docker.compose.service=web-${RIG_DIR##*.}" -- fork 1
    runc_start PLAIN --cap SYS_TIME -- idle
}

assert_pid_of() {
    run_cgdbg "$1" info --field host_pid
    assert_success
    assert_output "$2"
}

freeze_dockerd() {
    kill -STOP "$(dockerd_pid)"
    defer kill -CONT "$(dockerd_pid)"
}

@test "name, id, prefix, service, PID, cgroup id and cgroup all resolve while the daemon is stopped" {
    local id pid child
    id=$(rig_docker inspect --format '{{.Id}}' "$API") pid=$(container_pid "$API")
    child=$(container_pids "$API" | grep -vx "$pid")
    local forms=("$API" "docker:$API" "$id" "${id:0:10}" "web-${RIG_DIR##*.}" "shop/web-${RIG_DIR##*.}" "pid:$child" "$child"
        "cgroup:$(cgroup_dir "$API" pids)")
    [[ $(cgroup_layout) == v1 ]] || forms+=("cgid:$(stat -c %i "$(cgroup_dir "$API" unified)")")
    freeze_dockerd
    for form in "${forms[@]}"; do assert_pid_of "$form" "$pid"; done
    run_cgdbg list --json
    assert_json_equal "map(select(.host_pid == $pid) | .name, .runtime, .id) | join(\" \")" "$API docker $id"
}

@test "resolving runs no program and opens no socket" {
    run_command strace -f -qq -e trace=execve,connect -e signal=none "$CGDBG" "$API" info --field state
    assert_output running
    assert_equal "$(grep -c . <<<"${stderr:?}")" 1
}

@test "a renamed container goes by its new name" {
    docker_start OLD -- idle
    local pid
    pid=$(container_pid "$OLD")
    rig_docker rename "$OLD" "new-$OLD"
    defer rig_docker rename "new-$OLD" "$OLD"
    assert_pid_of "new-$OLD" "$pid"
    run_cgdbg "$OLD" info
    assert_error 3 "did you mean new-$OLD"
}

@test "one name in two runtimes is ambiguous, and a prefix chooses" {
    runc_start TWIN --name "$API" -- idle
    run_cgdbg "$API" info
    assert_error 3 "docker:$API (id "
    assert_stderr --partial "runc:$API ("
    run_cgdbg "runc:$API" info --field runtime
    assert_output runc
}

@test "info agrees with docker inspect, also once it has exited" {
    run_cgdbg "$API" info --json
    assert_json_equal '"\(.started[:19]) \(.restarts) \(.user) \(.command)"' \
        "$(rig_docker inspect --format '{{printf "%.19s" .State.StartedAt}} {{.RestartCount}} {{.Config.User}} {{.Path}} {{join .Args " "}}' "$API")"

    docker_start DEAD --no-wait --memory 16m -- alloc 64
    rig_docker wait "$DEAD"
    run_cgdbg "$DEAD" info --json
    assert_json_equal '"\(.state) \(.exit_status) \(.oom_killed) \(.host_pid)"' \
        "exited 137 $(rig_docker inspect --format '{{.State.OOMKilled}}' "$DEAD") null"
    run_cgdbg "$DEAD" info --field host_pid
    assert_failure 3
    run_cgdbg list -q
    assert_line "$API"
    refute_line "$DEAD"
    run_cgdbg list -aq
    assert_line "$DEAD"
}

is_restarting() {
    [[ $("$CGDBG" "$1" info --json | jq '.state == "restarting" and .restarts > 0 and .exit_status == 7') == true ]]
}

@test "info answers for a container that is restarting" {
    docker_start LOOP --no-wait --restart always -- exit 7
    wait_until is_restarting "$LOOP"
}

@test "info and ns say who shares each namespace, with the kernel's numbers" {
    runc_start SIDE --net "$PLAIN" --pid host -- idle
    run_cgdbg "$SIDE" info --json
    assert_json ".namespaces | .net == \"$PLAIN\", .pid == \"host\", .mnt == \"own\""
    run_cgdbg "$SIDE" ns --json
    assert_json_equal '.[] | "\(.ns) \(.type)"' "$(lsns -rn -o NS,TYPE -p "$(container_pid "$SIDE")" | sort -n)"
    assert_json ".[] | select(.type == \"net\") | .shared_with == \"$PLAIN\", .nprocs == 1"
    run_cgdbg "$SIDE" info --field colour
    assert_error 2 "no field 'colour'"
}

@test "caps names the kernel's bits, the seccomp mode and the id maps" {
    run_cgdbg "$PLAIN" caps --json
    assert_json '.effective == ["net_bind_service", "sys_time"], .seccomp == "disabled"'
    assert_json_equal '.no_new_privs | if . then 1 else 0 end' \
        "$(awk '/^NoNewPrivs/ { print $2 }' "/proc/$(container_pid "$PLAIN")/status")"
    run_cgdbg "$API" caps --json
    assert_json '.effective == [], .seccomp == "filter"'
    runc_start MAPPED --userns -- idle
    run_cgdbg "$MAPPED" caps --json
    assert_json_equal '.uid_map[] | "\(.inside) \(.outside) \(.count)"' \
        "$(xargs <"/proc/$(container_pid "$MAPPED")/uid_map")"
}

@test "the cgroup is the container's top one when PID 1 has moved beneath it" {
    runc_start INIT -- fork 1
    local top
    top=$(cgroup_dir "$INIT" pids)
    mkdir "$top/init.scope"
    container_pid "$INIT" >"$top/init.scope/cgroup.procs"
    run_cgdbg "$INIT" info --field cgroups.pids
    assert_output --regexp "/$INIT\$"
    run_cgdbg "$INIT" ps --json
    assert_json_equal length 2
}

@test "a container that no runtime claims is listed by its cgroup" {
    runc_start LOST --cpus 0.3 -- idle
    CGDBG_RUNC_ROOT='' run_cgdbg list --json
    assert_json ".[] | select(.host_pid == $(container_pid "$LOST")) | .name == \"$LOST\""
    CGDBG_RUNC_ROOT='' run_cgdbg "$LOST" limits --json
    assert_json_equal .cpu_cores 0.3
}

@test "the daemon is asked only when the files give nothing, and for a second at most" {
    local hidden pid
    hidden=/proc/$(dockerd_pid)/comm pid=$(container_pid "$API")
    run_cgdbg_blind_to "$hidden" "$API" info --field host_pid
    assert_failure 3
    DOCKER_HOST=unix://$(docker_dir)/sock run_cgdbg_blind_to "$hidden" "$API" info --field host_pid
    assert_output "$pid"
    freeze_dockerd
    DOCKER_HOST=unix://$(docker_dir)/sock run_cgdbg_blind_to "$hidden" "$API" info
    assert_error 3 "did not answer within 1s"
}

@test "a container whose daemon numbers processes elsewhere is not said to have exited" {
    DOCKER_HOST=unix://$(docker_dir)/sock run_command unshare --pid --fork --mount-proc "$CGDBG" "$API" ps
    assert_error 3 "says that $API is running, but its process is not on this host"
}

@test "an unknown name points to a container that runs containers of its own" {
    runc_start NODE -- fork 1 comm containerd-shim
    run_cgdbg no-such-pod info
    assert_error 3 "$NODE runs containers of its own"
}

# bats test_tags=long
@test "in a container that has the host's root mounted, CGDBG_HOST_ROOT leads to the host's cgroups" {
    runc_start LIMITED --pids 37 -- idle
    runc_start TOOL --pid host --cgroupfs --bind /:/host:ro --bind /usr:/usr:ro --bind /lib:/lib:ro \
        --bind /lib64:/lib64:ro --bind "$CGDBG:/cgdbg:ro" -- idle
    run_command runc --root "$RIG_DIR/runc" exec --cap CAP_SYS_PTRACE --cap CAP_DAC_READ_SEARCH --env CGDBG_HOST_ROOT=/host \
        --env "CGDBG_RUNC_ROOT=$CGDBG_RUNC_ROOT" "$TOOL" /cgdbg "$LIMITED" limits --json
    assert_json_equal .pids 37
}

@test "a remote DOCKER_HOST is never contacted" {
    DOCKER_HOST=tcp://127.0.0.1:9 run_command strace -f -qq -e trace=connect -e signal=none \
        "$CGDBG" no-such-container info
    assert_failure 3
    assert_stderr --partial "run cgdbg on the container's host"
    refute_stderr --partial "connect("
}

@test "a target that is malformed or unknown gets one line" {
    run_cgdbg cgid:x info
    assert_error 2 "cgroup id"
    run_cgdbg unit:no-such.service info
    assert_error 3 "no running systemd unit"
    run_cgdbg cgroup:/no/such info
    assert_error 3 "no cgroup hierarchy"
}
