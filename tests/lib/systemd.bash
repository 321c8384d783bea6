# What needs systemd as PID 1: units, systemd-nspawn, and Docker's systemd cgroup driver.

require_systemd() {
    [[ ${CGDBG_GUEST_INIT:-} == systemd ]] || skip "runs only under scripts/vm --init systemd"
}

# units_install UNIT...: what `make install` does with them, which would take long in a guest.
units_install() {
    local unit
    ln -s "$CGDBG" "$BATS_TEST_TMPDIR/cgdbg"
    for unit; do
        defer rm "/run/systemd/system/$unit"
        sed "s|@BINDIR@|$BATS_TEST_TMPDIR|" "$REPO/scripts/package/systemd/$unit" >"/run/systemd/system/$unit"
    done
}

# unit_start VAR [--name NAME] [SYSTEMD_RUN_OPTION...] -- WORKLOAD_COMMAND...
#
# A service in the host's namespaces. Its id is NAME.service. Limits go as in `-p CPUQuota=50%`.
unit_start() {
    local _name _options _command _dir
    require_systemd
    runtime_prepare "$@" || return
    echo "$_name.service" >"$_dir/id"
    defer systemctl stop "$_name.service"
    systemd-run --quiet --collect --unit "$_name" --property KillSignal=SIGKILL \
        --property "StandardOutput=append:$_dir/log" "${_options[@]}" \
        "$WORKLOAD" "${_command[@]}" || return
    container_wait_ready "$_name" || return
    systemctl show --value --property MainPID "$_name.service" >"$_dir/pid"
}

# nspawn_start VAR [--name NAME] [SYSTEMD_NSPAWN_OPTION...] -- WORKLOAD_COMMAND...
#
# A machine registered with systemd-machined, in machine.slice.
nspawn_start() {
    local _name _options _command _dir
    require_systemd
    runtime_prepare "$@" && runc_write_rootfs "$_name" || return
    mkdir "$_dir/rootfs/usr" # nspawn refuses a tree without it
    spawn NSPAWN systemd-nspawn --quiet --machine "$_name" --directory "$_dir/rootfs" \
        --private-network --console pipe "${_options[@]}" /workload "${_command[@]}" \
        </dev/null &>>"$_dir/log"
    defer nspawn_remove "$_name" "$NSPAWN"
    container_wait_ready "$_name" || return
    machinectl show --value --property Leader "$_name" >"$_dir/pid"
}

# nspawn unregisters the machine and removes its mounts once the container has died.
nspawn_remove() {
    container_kill "$1" && wait_until process_gone "$2"
}

# dockerd_start_systemd [DOCKERD_OPTION...]: as dockerd_start, but docker_start's containers then
# land in system.slice/docker-ID.scope.
dockerd_start_systemd() {
    require_systemd
    RIG_DOCKER_DRIVER=systemd dockerd_start --cgroup-parent system.slice "$@"
}
