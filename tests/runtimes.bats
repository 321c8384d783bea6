#!/usr/bin/env bats
# A real container of each runtime, against the PID and id that the runtime itself reports.
# covers: info list

load lib/rig
load lib/runtimes

# assert_resolves TARGET CONTAINER RUNTIME CGROUP_REGEX
assert_resolves() {
    run_cgdbg "$1" info --json
    assert_success
    assert_json_equal '"\(.runtime) \(.state) \(.host_pid)"' "$3 running $(container_pid "$2")"
    assert_regex "$(json .cgroups.memory)" "$4"
}

# assert_listed_once CONTAINER
assert_listed_once() {
    run_cgdbg list --json
    assert_json_equal "map(select(.host_pid == $(container_pid "$1"))) | length" 1
}

# bats test_tags=guest-debian-13
@test "containerd, in any namespace, also while it is stopped" {
    CTR_NAMESPACE=blue ctr_start API -- idle
    kill -STOP "$CONTAINERD"
    defer kill -CONT "$CONTAINERD"
    assert_resolves "$API" "$API" containerd "/$API\$"
    assert_resolves "containerd:blue/$API" "$API" containerd "/$API\$"
    assert_listed_once "$API"
}

# bats test_tags=guest-debian-13
@test "Podman: with --rm, renamed, stopped and in a pod" {
    podman_start API --rm -- idle
    assert_resolves "$API" "$API" podman "/libpod-$(container_id "$API")\$"
    assert_listed_once "$API"

    podman_pod_create POD
    podman_start MEMBER --pod "$POD" -- idle
    assert_resolves "$POD" "$MEMBER" podman "/libpod-$(container_id "$MEMBER")\$"
    assert_json_equal .pod "$POD"
    rig_podman rename "$MEMBER" "$MEMBER-new"
    assert_resolves "podman:$POD/$MEMBER-new" "$MEMBER" podman libpod-
    rig_podman kill "$MEMBER-new"
    wait_until process_gone "$(container_pid "$MEMBER")"
    run_cgdbg "$MEMBER-new" info --field state
    assert_output exited

    # Quadlet names the infra container in this way.
    podman_pod_create NAMED --infra-name "$POD-infra"
    podman_start SECOND --pod "$NAMED" -- idle
    assert_resolves "$NAMED" "$SECOND" podman libpod-
    assert_json_equal .pod "$NAMED"
}

# bats test_tags=guest-only,guest-systemd,guest-debian-13
@test "a user's rootless Podman container, under root" {
    rootless_podman_start API -- idle
    assert_resolves "$API" "$API" podman "/user.slice/libpod-$(container_id "$API").scope\$"
    assert_json_equal .owner_uid "$ROOTLESS_UID"
    assert_listed_once "$API"
}

# bats test_tags=guest-only,guest-systemd,guest-debian-13
@test "crun: the top cgroup is the scope, and the limit on its child counts" {
    crun_start API -- idle
    assert_resolves "$API" "$API" crun "/$API\$"
    crun_start SCOPED --systemd --memory 64M -- idle
    assert_resolves "crun:$SCOPED" "$SCOPED" crun "/machine.slice/crun-$SCOPED.scope\$"
    run_cgdbg "$SCOPED" limits --json
    assert_json_equal .memory_bytes $((64 << 20))
}

# bats test_tags=guest-only,guest-systemd,guest-debian-13
@test "Docker with the systemd driver" {
    dockerd_start_systemd
    docker_start API -- idle
    assert_resolves "$API" "$API" docker "^/system.slice/docker-$(container_id "$API").scope\$"
}

# bats test_tags=guest-only,guest-debian-13
@test "Docker with containerd's image store, and a Compose service" {
    RIG_DOCKER_CONFIG='{"features": {"containerd-snapshotter": true}}' dockerd_start_systemd
    run rig_docker info --format '{{.DriverStatus}}'
    assert_output --partial io.containerd.snapshotter
    local service
    service=$(unique_name service)
    compose() {
        rig_docker compose --project-name shop --file - "$@" <<END
services: {$service: {image: $DOCKER_IMAGE, command: idle, network_mode: none, pull_policy: never}}
END
    }
    defer docker_remove "$(docker_dir)" "shop-$service-1"
    compose up --detach
    assert_resolves "$service" "shop-$service-1" docker "^/system.slice/docker-$(container_id "shop-$service-1").scope\$"
    assert_listed_once "shop-$service-1"
    run_cgdbg "$service" ls /workload
    assert_output /workload
}

# bats test_tags=guest-only,guest-systemd
@test "LXC" {
    lxc_start API -- idle
    assert_resolves "lxc:$API" "$API" lxc "^/lxc.payload.$API\$"
    assert_listed_once "$API"
}

# bats test_tags=guest-only,guest-systemd
@test "systemd-nspawn" {
    nspawn_start API -- idle
    assert_resolves "machine:$API" "$API" machine '^/machine.slice/machine-api.*\.scope$'
    assert_listed_once "$API"
}

# bats test_tags=guest-only,guest-systemd
@test "a systemd unit" {
    unit_start API -p CPUQuota=50% -- idle
    assert_resolves "unit:$API.service" "$API" unit "^/system.slice/$API.service\$"
    run_cgdbg "unit:$API" limits --json
    assert_json_equal .cpu_cores 0.5
}

# bats test_tags=guest-only,guest-systemd,guest-debian-13
@test "a two-container pod under a kubelet" {
    pod_start POD --namespace shop --cpus 0.25 --memory 64Mi -- idle -- idle
    assert_resolves "$POD/app" "$POD.app" containerd "/cri-containerd-$(container_id "$POD.app").scope\$"
    assert_json_equal '"\(.namespace) \(.pod)"' "shop $POD"
    assert_resolves "shop/$POD/sidecar" "$POD.sidecar" containerd /kubepods
    assert_resolves "$POD/POD" "$POD.sandbox" containerd /kubepods
    run_cgdbg "shop/$POD" info
    assert_error 3 "ambiguous"
    refute_stderr --partial /POD
    run_cgdbg list -q
    assert_output "$POD/app"$'\n'"$POD/sidecar"
}
