# Containers under crun, in its default root. It refuses hybrid cgroups, so this is for guests.

# crun_start VAR [--name NAME] [--systemd] [OPTION...] -- WORKLOAD_COMMAND...
#
# Takes runc_start's limits, users and mounts. With --systemd, which must come first among them,
# systemd makes the cgroup: machine.slice/crun-NAME.scope, with the processes in `container` below.
crun_start() {
    local _name _options _command _dir _cgroup _manager=cgroupfs
    require_guest "crun refuses hybrid cgroups"
    runtime_prepare "$@" || return
    _cgroup=$RIG_CGROUP/$_name
    if [[ ${_options[0]:-} == --systemd ]]; then
        require_systemd
        _manager=systemd _cgroup=machine.slice:crun:$_name _options=("${_options[@]:1}")
    fi
    runc_write_rootfs "$_name" || return
    runc_write_config "$_name" "$_cgroup" spec "${_options[@]}" -- "${_command[@]}" || return
    defer crun delete --force "$_name"
    runtime_launch "$_name" crun --cgroup-manager "$_manager" run --detach --bundle "$_dir" \
        --pid-file "$_dir/pid" "$_name" && container_wait_ready "$_name"
}
