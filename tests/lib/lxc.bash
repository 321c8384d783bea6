# LXC containers, in its default path. It makes cgroups at the top of the tree: for guests only.

# lxc_start VAR [--name NAME] [LXC_START_OPTION...] -- WORKLOAD_COMMAND...
#
# Settings go as in `--define lxc.cgroup2.memory.max=64M`.
lxc_start() {
    local _name _options _command _dir
    require_guest "LXC makes cgroups outside the session's"
    runtime_prepare "$@" && runc_write_rootfs "$_name" || return
    mkdir -p "$_dir"/rootfs/{dev,proc,sys} "/var/lib/lxc/$_name"
    # Without ptys of its own it gets no console, and its output goes to /dev/null.
    cat >"/var/lib/lxc/$_name/config" <<END
lxc.uts.name = $_name
lxc.rootfs.path = dir:$_dir/rootfs
lxc.net.0.type = empty
lxc.mount.auto = proc sys
lxc.pty.max = 16
lxc.console.logfile = $_dir/log
END
    defer lxc_remove "$_name"
    runtime_launch "$_name" lxc-start --name "$_name" --daemon --logfile "$_dir/log" \
        "${_options[@]}" -- /workload "${_command[@]}" || return
    lxc-info --name "$_name" --pid --no-humanize >"$_dir/pid" || return
    # The console is a terminal, which ends lines with a carriage return.
    wait_until grep -q $'^ready\r$' "$_dir/log"
}

lxc_remove() {
    lxc-stop --name "$1" --kill 2>/dev/null
    rm -rf "/var/lib/lxc/${1:?}"
}
