#!/usr/bin/env bats
# Every applet, in every state that an incident brings. Each must answer or fail clearly, in time,
# with no crash and no raw control byte, and leave nothing behind.
# bats file_tags=sanitized

load lib/rig

# What an applet needs in order to do its work and end. Any other runs with no arguments.
arguments_of() {
    case $1 in
    why | perfstat | neighbors | profile | offcputime | throttle) echo 0.1 ;;
    *snoop | oomkill | tcplife | tcpretrans | runqlat | biolatency) echo --duration 0.1 ;;
    bundle) echo -o - 0.1 ;;
    compare) echo "$REPO"/tests/fixtures/bundles/version-1.json{,} ;;
    top) echo --samples 1 -d 0.1 ;;
    kill) echo -0 1 ;;
    ip) echo address ;;
    ss) echo -tanp ;;
    nc) echo -z 127.0.0.1 80 ;;
    nslookup) echo localhost ;;
    forward) echo "127.0.0.1:$((20000 + RANDOM % 10000))" 80 ;;
    cat | head | tail | wc | stat) echo /etc/hosts ;;
    grep) echo localhost /etc/hosts ;;
    cp) echo /etc/hosts - ;;
    readlink) echo -f /etc ;;
    ls) echo -l / ;;
    find | du) echo /etc ;;
    exec) echo true ;;
    shell) echo -c ps ;;
    esac
}

setup_file() {
    export FILES=$BATS_FILE_TMPDIR/files OWN_COPY=$BATS_FILE_TMPDIR/cgdbg APPLETS
    APPLETS=$("$CGDBG" --help | sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p')
    cp "$CGDBG" "$OWN_COPY"
    mkdir -p "$FILES/etc"
    echo '127.0.0.1 localhost' >"$FILES/etc/hosts"
    touch "$FILES/etc/"$'\e[31m'
    start HEALTHY --
    try_all "$HEALTHY" "$BATS_FILE_TMPDIR/healthy"
}

# start VAR [OPTION...] -- [WORKLOAD...]
start() {
    local options=()
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    runc_start "${options[@]}" --files "$FILES" -- tcp-listen 0.0.0.0 80 + fork 1 "${@:2}"
}

# try_one CONTAINER FOLDER APPLET. WRAPPER goes before cgdbg, and SINK replaces its stdout.
try_one() {
    local - && set +eT
    local base=$2/$3 ending=(--kill-after 5 "$RIG_PATIENCE")
    # These two run until they are interrupted. Without --foreground, timeout also sends SIGCONT,
    # which cancels the stop that the leak checker waits for at exit.
    [[ $3 != capture && $3 != forward ]] ||
        ending=(--foreground --preserve-status --signal INT --kill-after 30 1)
    # shellcheck disable=SC2046 # several words
    timeout "${ending[@]}" "${WRAPPER[@]}" "$OWN_COPY" "$1" "$3" $(arguments_of "$3") \
        </dev/null >"${SINK:-$base.out}" 2>"$base.err" 3>&-
    echo $? >"$base.status"
}

try_all() {
    local - && set +T
    local applet jobs=()
    rm -rf "$2" && mkdir "$2"
    for applet in $APPLETS; do
        try_one "$1" "$2" "$applet" &
        jobs+=($!)
        ((${#jobs[@]} < 4)) || { wait "${jobs[0]}" && jobs=("${jobs[@]:1}"); }
    done
    ((${#jobs[@]} == 0)) || wait "${jobs[@]}"
}

# Not with pgrep, which would wait for a locked memory map.
nothing_left() {
    [[ -z $(find /proc/[0-9]*/exe -maxdepth 0 -lname "$OWN_COPY" 2>/dev/null) ]]
}

# judge FOLDER MAY_FAIL_REGEX: the applets that match may fail clearly; the rest must do as well as
# they do on a healthy container.
judge() {
    local - && set +T
    local applet status usual faults=()
    for applet in $APPLETS; do
        status=$(<"$1/$applet.status") usual=$(<"$BATS_FILE_TMPDIR/healthy/$applet.status")
        case $status in
        0) ;;
        1)
            [[ $usual == 1 || $applet == check || $applet == why ]] ||
                [[ $applet =~ ^($2)$ && $(cat "$1/$applet".{err,out} 2>/dev/null) ]] ||
                faults+=("$applet: status 1: $(<"$1/$applet.err")")
            ;;
        3 | 4 | 125 | 141)
            [[ $applet =~ ^($2)$ || $status == "$usual" ]] || faults+=("$applet: status $status: $(<"$1/$applet.err")")
            [[ $status == 141 || $(<"$1/$applet.err") == *cgdbg:* ]] || grep -qs UNKNOWN "$1/$applet.out" ||
                faults+=("$applet: status $status, and no reason")
            ;;
        130)
            # On a busy machine the interrupt can come before it has begun, or has failed.
            [[ $applet == @(capture|forward) && $(cat "$1/$applet".* 2>/dev/null) != *'Ctrl-C ends it'* ]] ||
                faults+=("$applet: status 130")
            ;;
        *) faults+=("$applet: status $status: $(head -c 2000 "$1/$applet.err")") ;;
        esac
    done
    mapfile -t -O "${#faults[@]}" faults < <(grep -laE $'\e|Sanitizer|runtime error' "$1"/*.{err,out} 2>/dev/null)
    ((${#faults[@]} == 0)) || fail "$(printf '%s\n' "${faults[@]}")"
    answers_if_it_succeeds "$1/cat" '^127.0.0.1 localhost'
    answers_if_it_succeeds "$1/ps" $'\n +1 '
    answers_if_it_succeeds "$1/ss" 'LISTEN .*:80 .*pid=1,'
    wait_until nothing_left
}

# An answer may lack a part if stderr says so, or if the container may not have got that far.
answers_if_it_succeeds() {
    [[ $(<"$1.status") != 0 || ! -e $1.out || $(<"$1.err") == *unknown* || -n ${RESTARTS:-} ]] ||
        assert_regex "$(<"$1.out")" "$2"
}

bpf_programs() {
    bpftool prog list | grep -c '^[0-9]' || true
}

bpf_programs_are() {
    (($(bpf_programs) <= $1))
}

# The host's, and the container's if it is to stay the same one.
mounts_of() {
    cat /proc/self/mountinfo ${1:+"/proc/$1"/task/*/mountinfo} 2>/dev/null || true
}

# survives CONTAINER [MAY_FAIL_REGEX]. With RESTARTS set, the container does not stay the same.
# FIRST_PID is for a runtime that cannot be asked.
survives() {
    local pid='' mounts programs
    RESULTS=$BATS_TEST_TMPDIR/results
    [[ -n ${RESTARTS:-} ]] || pid=${FIRST_PID:-$(container_pid "$1")}
    mounts=$(mounts_of "$pid") programs=$(bpf_programs)
    try_all "$1" "$RESULTS"
    judge "$RESULTS" "${2:-}"
    assert_equal "$(mounts_of "$pid")" "$mounts"
    wait_until bpf_programs_are "$programs"
}

# start_with_fuse VAR POINT [WORKLOAD...]. Its life is short, since a locked memory map also holds up
# every ps on the machine.
start_with_fuse() {
    require_fuse
    start "$1" "${FUSE_OPTIONS[@]}" -- + lifetime 100 + mount-fuse /fuse "${@:2}"
}

@test "healthy: every applet answers" {
    assert [ "$(wc -w <<<"$APPLETS")" -ge 55 ]
    judge "$BATS_FILE_TMPDIR/healthy" ''
    # cgroup v1 may not count I/O, and has no pressure files.
    run grep -l '^[^01]' "$BATS_FILE_TMPDIR"/healthy/*.status
    assert_equal "$(grep -cv -e /io.status -e /psi.status -e '^$' <<<"$output")" 0
}

@test "control bytes in all that it names, and a terminal for the output" {
    local bad=$'\e[2J\a\b\x7f\xc2\x9b' root
    start API --env "A$bad=$bad" --tmpfs "/m$bad" -- + comm "$bad" + unix-sockets "@$bad" + hold-deleted "/$bad" 1
    root=$(container_rootfs "$API")
    echo "127.0.0.1 localhost $bad" >"$root/etc/hosts"
    echo "r$bad:x:0:0::/:" | tee "$root/etc/passwd" >"$root/etc/group"
    ln -s "$bad" "$root/l$bad"
    # On a dumb terminal cgdbg writes no control sequence of its own.
    # shellcheck disable=SC2016 # the inner shell expands them
    WRAPPER=(env TERM=dumb SHELL=bash bash -c 'exec script -qec "exec ${*@Q}" /dev/null' -)
    # `cp -` refuses a terminal, and script would not pass on the signal that ends the other two.
    APPLETS=$(grep -vx -e cp -e capture -e forward <<<"$APPLETS") survives "$API"
    assert grep -qF 'localhost \x1b[2J\x07' "$RESULTS/cat.out"
    run env LC_ALL=C grep -laP '[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\xc2[\x80-\x9f]' "$RESULTS"/*.out
    refute_output
}

@test "frozen" {
    start API --
    rig_runc pause "$API"
    survives "$API"
    assert_equal "$(rig_runc state "$API" | jq -r .status)" paused
}

@test "out of PIDs" {
    start API --pids 12 -- + overfork + sleep 500
    survives "$API"
}

@test "out of memory" {
    start API --memory 16M --tmpfs /full -- + fill /full/blob 14 + fork 2 alloc 8
    survives "$API"
}

@test "forking thousands of times a second" {
    start API --cpus 0.3 -- + churn
    survives "$API"
}

@test "its main thread gone" {
    start API -- + main-exits
    survives "$API"
}

command_line_blocks() {
    timeout -s KILL 0.5 cat "/proc/$1/cmdline" &>/dev/null
    (($? == 137))
}

@test "its memory map locked" {
    start_with_fuse API /mnt + lock-memory /mnt/silent
    local pid
    pid=$(container_pid "$API")
    wait_until command_line_blocks "$pid"
    survives "$API" env
    assert grep -q 'environ blocked' "$RESULTS/env.err"
    assert grep -q 'the read blocked' "$RESULTS/ps.err" "$RESULTS/pstree.err"
    assert command_line_blocks "$pid"
}

@test "its /etc/passwd a FIFO, or 1 GiB long" {
    start API --
    local passwd
    passwd=$(container_rootfs "$API")/etc/passwd
    mkfifo "$passwd"
    survives "$API"
    assert grep -q 'as numbers: /etc/passwd: not a regular file' "$RESULTS/ps.err"
    rm "$passwd" && truncate -s 1G "$passwd"
    survives "$API"
    assert grep -q 'as numbers: /etc/passwd: it is larger than' "$RESULTS/ls.err"
}

@test "a FUSE mount that has stopped answering" {
    # Over /etc, which most applets read.
    start_with_fuse API /etc
    rig_runc pause "$API"
    defer rig_runc resume "$API"
    survives "$API" 'ls|df|cat|head|tail|wc|stat|grep|cp|readlink|find|du|nslookup'
    assert_equal "$(<"$RESULTS/cat.status")" 4
}

@test "its /proc covered by a tmpfs" {
    start API --cap SYS_ADMIN -- + cover /proc
    survives "$API"
}

@test "its daemon stopped" {
    dockerd_start
    docker_start API -v "$FILES/etc/hosts:/etc/hosts:ro" -- tcp-listen 0.0.0.0 80
    FIRST_PID=$(container_pid "$API")
    kill -STOP "$(dockerd_pid)"
    defer kill -CONT "$(dockerd_pid)"
    survives "$API"
}

restart_forever() {
    while [[ ! -e $BATS_TEST_TMPDIR/enough ]]; do runc_restart "$1" && sleep 0.1; done
}

stop_restarting() {
    touch "$BATS_TEST_TMPDIR/enough"
    wait_until process_gone "$1"
}

@test "killed and restarted mid-command" {
    start API --
    restart_forever "$API" &>/dev/null 3>&- &
    defer stop_restarting $!
    RESTARTS=1 survives "$API" '.*'
}

@test "each capability missing in turn" {
    local missing
    # The last are those that only exec can use.
    for missing in -{sys_ptrace,sys_admin,dac_read_search,dac_override,net_admin,net_raw,bpf,perfmon} \
        -{kill,sys_resource,syslog,net_bind_service,setpcap} -setuid,-setgid,-sys_chroot; do
        WRAPPER=(setpriv --bounding-set "$missing" --inh-caps "$missing")
        echo "with $missing"
        survives "$HEALTHY" '.*'
    done
}

@test "a low open-file limit" {
    local limit
    for limit in 12 32; do
        WRAPPER=(prlimit "--nofile=$limit:$limit" setpriv --bounding-set -sys_resource)
        survives "$HEALTHY" '.*'
    done
}

@test "stdout full, or closed early" {
    SINK=/dev/full survives "$HEALTHY" '.*'
    local applet
    for applet in $APPLETS; do
        if [[ -s $BATS_FILE_TMPDIR/healthy/$applet.out && $(<"$RESULTS/$applet.status") == 0 ]]; then
            fail "$applet lost its output, and said nothing"
        fi
    done
    # shellcheck disable=SC2016 # the inner shell expands them
    WRAPPER=(bash -c 'exec > >(:) && wait $! && exec "$@"' -)
    SINK=/dev/null survives "$HEALTHY" '.*'
}
