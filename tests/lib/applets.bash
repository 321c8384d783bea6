# Two containers that give every applet something known to report, and a way to run many tracers at
# once. tests/every-applet.bats and the interface check share them. This file works without bats.
# shellcheck disable=SC2153 # runc_start and disk_dir set the variables

# shellcheck source=tests/lib/limits.bash
source "$REPO/tests/lib/limits.bash"
# shellcheck source=tests/lib/tracing.bash
source "$REPO/tests/lib/tracing.bash"

listed_applets() {
    "$CGDBG" --help | sed -n 's/^  \([a-z][a-z0-9-]*\)  .*/\1/p'
}

kernel_is_before() {
    ! printf '%s\n' "$1" "$(uname -r)" | sort -C -V
}

# Exports API, a container that is idle once this returns. Its PID 1 (api) has two workers of 8 MiB
# each, and a zombie (greedy) that was OOM-killed. It has written 1 MiB to the disk DISK_NUMBER,
# which is empty if /var/tmp is not on a block device.
start_idle_container() {
    local etc
    disk_dir DISK
    DISK_NUMBER=$(disk_of "$DISK" 2>/dev/null) || true
    export DISK_NUMBER
    runc_start API --cpus 0.5 --memory 48M --pids 50 --nofile 200 --env COLOUR=blue \
        --tmpfs /data:size=8M --bind "$DISK:/disk" -- comm api + await + fill-direct /disk/api 1 + \
        fork 1 comm greedy , alloc 100 + fill /data/blob 2 + fork 2 comm worker , alloc 8 + \
        echo 7 + dns db.test 10.1.2.3 || return
    # From Linux 6.10, cgroup v1 counts I/O only on a disk that has a limit.
    [[ -z $DISK_NUMBER ]] || limit_writes "$API" "$DISK_NUMBER" $((1 << 30)) || return
    etc=$(container_rootfs "$API")/etc
    mkdir -p "$etc"
    printf '%s\n' '127.0.0.1 localhost' "10.7.0.1 $API.test $API" '10.9.9.9 last' >"$etc/hosts"
    printf '%s\n' 'nameserver 127.0.0.1' 'search test' >"$etc/resolv.conf"
    echo 'admin:x:0:0::/:' >"$etc/passwd"
    ln -s hosts "$etc/link"
    container_resume "$API"
}

# Exports BUSY, a container that waits for cause_events. Call start_idle_container first.
start_busy_container() {
    runc_start BUSY --memory 32M --cap NET_ADMIN --bind "$DISK:/disk" -- comm busy + tcp-sink 80 + \
        await + execs 3 /workload counted + execs 1 /no-program + opens 5 no-file + \
        tcp-calls 80 2 5000 + fill-direct /disk/busy 1 + fork 1 comm greedy , alloc 100 + \
        dial 10.1.2.3 84 block + dns db.test 10.0.0.7 + lookup udp 127.0.0.1 A db.test + fork 1 segfault 4660 + \
        healthy 127.0.0.1 71 + healthy ::1 72 + udp-send 127.0.0.1 9 4 + tcp-unheard 90 + hot
}

# Lets BUSY run its commands and use up a CPU quota 8 times, and then stops its threads.
cause_events() {
    container_resume "$BUSY" &&
        set_quota "$BUSY" 20000 &&
        wait_until has_been_throttled "$BUSY" 8 &&
        wait_until has_retransmitted "$BUSY" &&
        container_signal "$BUSY" STOP &&
        wait_until threads_are_stopped "$(container_pid "$BUSY")"
}

# tcp_counter CONTAINER NAME: from /proc/net/snmp.
tcp_counter() {
    awk -v name="$2" '$1 == "Tcp:" { if (column) print $column; for (i = 2; i <= NF; i++) if ($i == name) column = i }' \
        "/proc/$(container_pid "$1")/net/snmp"
}

has_retransmitted() {
    (($(tcp_counter "$1" RetransSegs) > 0))
}

threads_are_stopped() {
    ! grep -q '^State:.[^T]' "/proc/$1"/task/*/status
}

# start_background FILE ARGS...: starts an applet that runs until Ctrl-C, and waits until it is
# ready or has failed. Writes FILE.out, FILE.err and FILE.pid.
start_background() {
    spawn BACKGROUND_PID "$CGDBG" "${@:2}" </dev/null >"$1.out" 2>"$1.err"
    echo "$BACKGROUND_PID" >"$1.pid"
    wait_until background_has_begun "$1"
}

background_has_begun() {
    [[ -s $1.out || $(<"$1.err") == *'Ctrl-C ends it'* ]] || process_gone "$(<"$1.pid")"
}

# stop_background FILE...: sends Ctrl-C to each, and writes its exit status to FILE.status.
stop_background() {
    local file pid status
    for file; do
        pid=$(<"$file.pid")
        process_gone "$pid" || kill -INT "$pid" || true
    done
    for file; do
        pid=$(<"$file.pid") status=0
        wait_until process_gone "$pid" || kill -KILL "$pid"
        wait "$pid" || status=$?
        echo "$status" >"$file.status"
    done
}
