#!/usr/bin/env bats
# The file applets, the shell and env on containers that have stopped.
# covers: ls cat find cp df env shell hostname

load lib/rig
load lib/runtimes
load lib/dead

CHANGES=(append /written $'by the run\n' + append /data/kept $'in a volume\n' + unlink /workload + exit 3)

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# assert_shows_changes CONTAINER: and leaves no mount behind.
assert_shows_changes() {
    run_cgdbg --timeout 10 "$1" cat /written /data/kept
    assert_success
    assert_output $'by the run\nin a volume'
    assert_stderr ''
    run_cgdbg --timeout 10 "$1" ls /workload
    assert_error 1 'No such file'
    refute grep -q /proc/points /proc/self/mountinfo
}

# bats test_tags=guest-debian-13,guest-5-10
@test "Docker: its layers and volumes, with the daemon stopped, which can then remove it" {
    dockerd_start
    docker_run_to_end API --volume /data --volume "$BATS_TEST_FILENAME:/etc/bound:ro" --env COLOUR=blue \
        --hostname named -- "${CHANGES[@]}"
    kill -STOP "$(dockerd_pid)"
    defer kill -CONT "$(dockerd_pid)"
    assert_shows_changes "$API"
    "$CGDBG" "$API" cp /etc/bound copy
    cmp copy "$BATS_TEST_FILENAME"
    run_cgdbg "$API" shell -c 'cd /data; cat k*; env --values | grep COLOUR; hostname; ls /proc; ps'
    assert_failure 3
    assert_output $'in a volume\nCOLOUR=blue\nnamed'
    run_cgdbg "$API" env
    assert_line COLOUR
    run_cgdbg "$API" df /data --json
    assert_json_equal '.[0].size_bytes' "$(df -B1 --output=size "$(docker_dir)" | tail -n 1 | tr -d ' ')"
    kill -CONT "$(dockerd_pid)"
    rig_docker rm --volumes "$API"
}

@test "its files are those that docker export gives, and links stay inside" {
    mkdir -p tree/etc
    echo inside >tree/etc/passwd
    ln -s ../../../../etc/passwd tree/climbs
    ln -s /etc/passwd tree/absolute
    docker_run_to_end API -- append /written text + exit 0
    rig_docker cp tree/. "$API:/"
    run_cgdbg "$API" find / -mindepth 1
    assert_same "$(sort <<<"$output")" "$(rig_docker export "$API" | tar -t | sed 's|/$||; s|^|/|' | sort)"
    run_cgdbg "$API" cat /climbs /absolute
    assert_output $'inside\ninside'
}

@test "a reader does not keep it from restarting, and learns that it was removed" {
    docker_run_to_end API -- fill /big 4 + exit 0
    mkfifo pipe
    "$CGDBG" "$API" cat /big >pipe 2>errors 3>&- &
    local reader=$! status=0
    exec 4<pipe
    head -c 1 <&4 >/dev/null
    rig_docker start --attach "$API"
    rig_docker rm "$API"
    cat <&4 >/dev/null
    wait $reader || status=$?
    assert_equal "$status $(<errors)" "3 cgdbg: $API was removed before the work was complete"
}

@test "one that never started has its volumes, and a volume that is gone is named" {
    mkdir there gone
    echo here >there/file
    dockerd_shared
    local name
    name=$(unique_name created)
    defer docker_remove "$(docker_dir)" "$name"
    rig_docker create --name "$name" --volume "$PWD/there:/deep/down" --volume "$PWD/gone:/gone" "$DOCKER_IMAGE" idle
    rmdir gone
    run_cgdbg "$name" cat /deep/down/file
    assert_output here
    assert_stderr --partial 'the volume at /gone cannot be read'
    run_cgdbg_without sys_admin "$name" ls
    assert_error 4 CAP_SYS_ADMIN
}

# bats test_tags=guest-debian-13
@test "Podman" {
    podman_run_to_end API --volume /data --env COLOUR=blue -- "${CHANGES[@]}"
    assert_shows_changes "$API"
    run_cgdbg "$API" env --values
    assert_line COLOUR=blue
}

# bats test_tags=guest-debian-13
@test "containerd, with its daemon stopped" {
    local snapshotter names=()
    mkdir data
    containerd_start
    for snapshotter in overlayfs native; do
        names+=("$(unique_name $snapshotter)")
        rig_ctr images import --snapshotter $snapshotter "$(workload_archive)" >/dev/null
        defer ctr_remove default "${names[-1]}"
        rm -f data/kept
        run rig_ctr run --null-io --snapshotter $snapshotter --cgroup "$RIG_CGROUP/${names[-1]}" --runc-root "$(containerd_dir)/runc" \
            --mount "type=bind,src=$PWD/data,dst=/data,options=rbind" "$WORKLOAD_IMAGE" "${names[-1]}" /workload "${CHANGES[@]}"
        assert_failure 3
    done
    stop_process "$CONTAINERD"
    assert_shows_changes "${names[0]}"
    assert_shows_changes "${names[1]}"
}

# bats test_tags=guest-only,guest-debian-13
@test "Docker with containerd's image store" {
    RIG_DOCKER_CONFIG='{"features": {"containerd-snapshotter": true}}' dockerd_start_systemd
    docker_run_to_end API --volume /data -- "${CHANGES[@]}"
    assert_shows_changes "$API"
}

# bats test_tags=guest-only,guest-debian-13
@test "rootless Podman, whose records cannot lead root to other files" {
    rootless_podman_start API --volume /data -- await + "${CHANGES[@]}"
    container_signal "$API" USR1
    rootless_podman wait "$API"
    assert_shows_changes "$API"
    run_cgdbg --timeout 10 "$API" logs
    assert_output ready

    local storage=/home/$ROOTLESS_USER/.local/share/containers/storage log=$RIG_DIR/containers/$API/log spec
    spec=$storage/overlay-containers/$(container_id "$API")/userdata/config.json
    mkdir -m 700 private
    echo '2026-01-01T00:00:00Z stdout F only for root' >private/marker
    ln -sf "$PWD/private/marker" "$log"
    run_cgdbg --timeout 10 "$API" logs
    assert_error 4 "is not that user's file"
    sed -i "s|\"source\":\"[^\"]*/_data\"|\"source\":\"$PWD/private\"|" "$spec"
    run_cgdbg --timeout 10 "$API" cat /data/marker
    assert_failure 1
    assert_stderr --partial 'the volume at /data cannot be read'
    local lower
    lower=$(dirname "$(rootless_podman inspect --format '{{.GraphDriver.Data.UpperDir}}' "$API")")/lower
    printf ':../../../../../../../..%s' "$PWD/private" >>"$lower"
    run_cgdbg --timeout 10 "$API" cat /marker
    assert_error 4 'cannot open its layer'
    ln -sf "$PWD/private/marker" "$lower"
    run_cgdbg --timeout 10 "$API" ls /
    assert_error 4 'lower: Permission denied'
}

@test "a runtime that keeps no files still says that it has stopped" {
    runc_start API -- idle
    container_kill "$API"
    local applet
    for applet in ls env shell df hostname; do
        run_cgdbg "$API" $applet
        assert_error 3 'is not running'
    done
}
