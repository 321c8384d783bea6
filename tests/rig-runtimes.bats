#!/usr/bin/env bats
# The rig's helpers for other runtimes: each must give the workload's own PID, and clean up.
# bats file_tags=guest-systemd

load lib/rig
load lib/runtimes

# assert_runs CONTAINER CGROUP_REGEX: its PID is the workload named "marked", in such a cgroup.
assert_runs() {
    assert_equal "$(<"/proc/$(container_pid "$1")/comm")" marked
    assert_regex "$(cgroup_dir "$1" memory)" "$2"
}

assert_removed_at_teardown() {
    local pid
    pid=$(container_pid "$1")
    teardown
    wait_until process_gone "$pid"
}

@test "containerd" {
    CTR_NAMESPACE=blue ctr_start API -- comm marked
    assert_runs "$API" "$RIG_CGROUP/$API\$"
    assert_removed_at_teardown "$API"
}

@test "Podman, alone and in a pod" {
    podman_start API --rm -- comm marked
    assert_runs "$API" "$RIG_CGROUP/libpod-$(container_id "$API")\$"
    podman_pod_create POD
    podman_start MEMBER --pod "$POD" -- comm marked
    assert_runs "$MEMBER" "$RIG_CGROUP/libpod-$(container_id "$MEMBER")\$"
    assert_removed_at_teardown "$API"
}

@test "rootless Podman" {
    rootless_podman_start API -- comm marked
    assert_runs "$API" "/user@1000.service/user.slice/libpod-$(container_id "$API").scope/container\$"
    assert_removed_at_teardown "$API"
}

@test "crun, with either cgroup manager" {
    crun_start API -- comm marked
    assert_runs "$API" "$RIG_CGROUP/$API\$"
    crun_start SCOPED --systemd --memory 64M -- comm marked
    assert_runs "$SCOPED" "/machine.slice/crun-$SCOPED.scope/container\$"
    assert_removed_at_teardown "$SCOPED"
}

@test "Docker with the systemd driver" {
    dockerd_start_systemd
    docker_start API -- comm marked
    assert_runs "$API" "/system.slice/docker-$(container_id "$API").scope\$"
    assert_removed_at_teardown "$API"
}

@test "LXC" {
    lxc_start API -- comm marked
    assert_runs "$API" "/lxc.payload.$API\$"
    assert_removed_at_teardown "$API"
}

@test "systemd-nspawn" {
    nspawn_start API -- comm marked
    assert_runs "$API" '/machine.slice/machine-api.*\.scope/payload$'
    assert_removed_at_teardown "$API"
}

@test "a systemd unit" {
    unit_start API -- comm marked
    assert_runs "$API" "/system.slice/$(container_id "$API")\$"
    assert_removed_at_teardown "$API"
}

@test "a pod under a kubelet, with a limit on the pod's cgroup" {
    pod_start POD --namespace shop --cpus 0.25 --memory 64Mi -- comm marked -- comm marked
    for part in app sidecar; do
        assert_runs "$POD.$part" "/kubepods.*/cri-containerd-$(container_id "$POD.$part").scope\$"
    done
    assert_equal "$(<"$(cgroup_dir "$POD.sandbox" cpu)/../cpu.max")" '50000 100000'
    assert_removed_at_teardown "$POD.app"
}
