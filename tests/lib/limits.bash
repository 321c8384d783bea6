# Limits that runc_start has no option for, and files hidden from cgdbg.

# disk_of PATH: the number of the whole disk that holds it, as cgroups write it.
disk_of() {
    local folder
    folder=/sys/dev/block/$(stat -c %Hd:%Ld "$1")
    [[ -e $folder/partition ]] && folder+=/..
    cat "$folder/dev"
}

# disk_name NUMBER
disk_name() {
    basename "$(readlink -f "/sys/dev/block/$1")"
}

# require_disk VAR: as disk_dir, and skips unless that is on a block device.
require_disk() {
    disk_dir "$1"
    # The kernel gives major number 0 to a file system that has no device of its own.
    [[ $(stat -c %Hd "${!1}") != 0 ]] || skip "/var/tmp is on no block device"
    disk_of "${!1}" >/dev/null
}

# limit_writes CONTAINER|CGROUP DISK BYTES_PER_SECOND
limit_writes() {
    if [[ $(cgroup_layout) == v2 ]]; then
        echo "$2 wbps=$3" >"$(cgroup_dir "$1" io)/io.max"
    else
        echo "$2 $3" >"$(cgroup_dir "$1" blkio)/blkio.throttle.write_bps_device"
    fi
}

# by_layout V2_TEXT V1_TEXT
by_layout() {
    if [[ $(cgroup_layout) == v2 ]]; then echo "$1"; else echo "$2"; fi
}

has_been_throttled() {
    (($(cgroup_value "$1" cpu.stat nr_throttled) >= ${2:-1}))
}

oom_kills() {
    cgroup_value "$1" "$(by_layout memory.events memory.oom_control)" oom_kill
}

# run_cgdbg_blind_to FILE ARGS...: runs it in a mount namespace where that file is empty.
run_cgdbg_blind_to() {
    # shellcheck disable=SC2016 # the inner shell expands them
    run_command unshare --mount sh -c 'mount --bind /dev/null "$0" && exec "$@"' "$1" "$CGDBG" "${@:2}"
}

# run_cgdbg_meanwhile SCRIPT ARGS...: as run_cgdbg, and runs the shell script once cgdbg is waiting
# for the end of its window. There, $! is cgdbg's PID. Only that wait is a ppoll() with a signal mask.
run_cgdbg_meanwhile() {
    # shellcheck disable=SC2016 # the inner shell expands them
    run_command bash -c 'env --default-signal=INT "${@:2}" &
        until [[ $(<"/proc/$!/syscall") =~ ^(271|73)(\ 0x[0-9a-f]+){3}\ 0x[1-9a-f] ]]; do
            [[ -e /proc/$! ]] || exit 99
            sleep 0.05
        done
        eval "$1" && wait $!' - "$1" "$CGDBG" "${@:2}"
}

# run_cgdbg_while_it_exits CONTAINER ARGS...: for the workload `await + exit`.
run_cgdbg_while_it_exits() {
    run_cgdbg_meanwhile "kill -USR1 $(container_pid "$1")" "$@"
}

# run_cgdbg_on_empty_host ARGS...: runs it where no runtime's process or state can be seen.
run_cgdbg_on_empty_host() {
    # shellcheck disable=SC2016 # the inner shell expands them
    run_command env -u CGDBG_RUNC_ROOT unshare --mount --pid --fork --mount-proc sh -c \
        'mount -t tmpfs none /run && mount -t tmpfs none /var/lib && exec "$0" "$@"' "$CGDBG" "$@"
}
