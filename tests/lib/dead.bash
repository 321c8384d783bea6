# Containers that have died.
# shellcheck disable=SC2034,SC2154 # runtime_prepare sets _name, _options and _command

# docker_run_to_end VAR [DOCKER_RUN_OPTION...] -- WORKLOAD_COMMAND...
docker_run_to_end() {
    docker_start "$1" --no-wait --network none "${@:2}" && rig_docker wait "${!1}" >/dev/null
}

# podman_run_to_end VAR [PODMAN_RUN_OPTION...] -- WORKLOAD_COMMAND...
#
# With its log where Podman puts it. Nothing leads to private storage in which nothing runs, so this
# names it in the way that a user would.
podman_run_to_end() {
    local _name _options _command _dir
    runtime_prepare "$@" || return
    [[ -d ${RIG_PODMAN_DIR:-} ]] || podman_init || return
    export CONTAINERS_STORAGE_CONF=$RIG_PODMAN_DIR/storage.conf
    printf '[storage]\ndriver = "overlay"\ngraphroot = "%s/root"\nrunroot = "%s/run"\n' "$RIG_PODMAN_DIR" \
        "$RIG_PODMAN_DIR" >"$CONTAINERS_STORAGE_CONF"
    defer rig_podman rm --force --time 0 "$_name"
    rig_podman run --detach --pull never --name "$_name" --network none --cgroup-parent "$RIG_CGROUP" \
        --log-driver k8s-file "${_options[@]}" "$WORKLOAD_IMAGE" "${_command[@]}" >"$_dir/id" </dev/null &&
        wait_until podman_has_cleaned_up "$_name"
}

podman_has_cleaned_up() {
    [[ $(rig_podman inspect --format '{{.State.Status}}' "$1") == exited ]]
}

# Until the test ends. Use it on a daemon from dockerd_start.
stop_process() {
    kill -STOP "$1"
    defer kill -CONT "$1"
}

# has_state CONTAINER STATE: as cgdbg sees it.
has_state() {
    [[ $("$CGDBG" "$1" info --field state 2>/dev/null) == "$2" ]]
}

# finding CODE: its summary in the last `why --json`.
finding() {
    json ".findings[] | select(.code == \"$1\").summary"
}
