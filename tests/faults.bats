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

nothing_left() {
    ! pgrep -f "^$OWN_COPY" >/dev/null
}

# judge FOLDER MAY_FAIL_REGEX: the applets that match may fail clearly; the rest must do as well as
# they do on a healthy container.
judge() {
    local - && set +T
    local applet status usual faults=()
    for applet in $APPLETS; do
        status=$(<"$1/$applet.status") usual=$(<"$BATS_FILE_TMPDIR/healthy/$applet.status")
        case $status in
        0 | 1) ;;
        3 | 4 | 125 | 141)
            [[ $applet =~ ^($2)$ || $status == "$usual" ]] || faults+=("$applet: status $status: $(<"$1/$applet.err")")
            [[ $status == 141 || $(<"$1/$applet.err") == *cgdbg:* ]] || grep -qs UNKNOWN "$1/$applet.out" ||
                faults+=("$applet: status $status, and no reason")
            ;;
        *) faults+=("$applet: status $status: $(head -c 2000 "$1/$applet.err")") ;;
        esac
    done
    mapfile -t -O "${#faults[@]}" faults < <(grep -laE $'\e|Sanitizer|runtime error' "$1"/*.{err,out} 2>/dev/null)
    ((${#faults[@]} == 0)) || fail "$(printf '%s\n' "${faults[@]}")"
    wait_until nothing_left
}

bpf_programs_are() {
    [[ $(bpftool prog list | grep -c '^[0-9]') -le $1 ]]
}

# survives CONTAINER [MAY_FAIL_REGEX]
survives() {
    local results=$BATS_TEST_TMPDIR/results pid mounts programs
    pid=$(container_pid "$1")
    mounts=$(cat "/proc/$pid"/task/*/mountinfo 2>/dev/null || true)
    programs=$(bpftool prog list | grep -c '^[0-9]' || true)
    try_all "$1" "$results"
    judge "$results" "${2:-}"
    assert_equal "$(cat "/proc/$pid"/task/*/mountinfo 2>/dev/null || true)" "$mounts"
    wait_until bpf_programs_are "$programs"
    [[ -z ${2:-} ]] || return 0
    assert_equal "$(<"$results/cat.out")" '127.0.0.1 localhost'
    assert_regex "$(<"$results/ss.out")" 'LISTEN .*:80 .*pid=1,'
    assert_regex "$(<"$results/ps.out")" $'\n +1 '
}

@test "healthy, with control bytes in its names: every applet answers" {
    assert [ "$(wc -w <<<"$APPLETS")" -ge 55 ]
    judge "$BATS_FILE_TMPDIR/healthy" ''
    # cgroup v1 may not count I/O, and has no pressure files.
    run grep -l '^[^01]' "$BATS_FILE_TMPDIR"/healthy/*.status
    assert_equal "$(grep -cv -e /io.status -e /psi.status -e '^$' <<<"$output")" 0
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

@test "its memory map locked" {
    start API --
    mkfifo "$BATS_TEST_TMPDIR/fifo"
    # Opening a FIFO blocks as a read does that waits for the memory map.
    # shellcheck disable=SC2016 # the inner shell expands them
    WRAPPER=(unshare --mount sh -c 'for file in cmdline environ smaps_rollup maps; do
        mount --bind "$0" "$1/$file" || exit 99; done; shift; exec "$@"'
        "$BATS_TEST_TMPDIR/fifo" "/proc/$(container_pid "$API")")
    survives "$API" env
}

@test "its /etc/passwd a FIFO, or 1 GiB long" {
    start API --
    local passwd
    passwd=$(container_rootfs "$API")/etc/passwd
    mkfifo "$passwd"
    survives "$API"
    rm "$passwd" && truncate -s 1G "$passwd"
    survives "$API"
}

@test "a FUSE mount that has stopped answering" {
    [[ -c /dev/fuse ]] || skip 'this kernel has no FUSE'
    disk_dir DEVICES
    mknod -m 666 "$DEVICES/fuse" c 10 229
    start API --cap SYS_ADMIN --bind "$DEVICES/fuse:/fuse" \
        --jq '.linux.resources.devices = [{allow: true, type: "c", major: 10, minor: 229, access: "rw"}]' \
        -- + mount-fuse /fuse /mnt
    rig_runc pause "$API"
    defer rig_runc resume "$API"
    survives "$API" 'ls|df'
}

@test "its /proc covered by a tmpfs" {
    start API --cap SYS_ADMIN -- + cover /proc
    survives "$API"
}

@test "its daemon stopped" {
    dockerd_start
    docker_start API -v "$FILES/etc/hosts:/etc/hosts:ro" -- tcp-listen 0.0.0.0 80
    container_pid "$API" >/dev/null
    kill -STOP "$(dockerd_pid)"
    defer kill -CONT "$(dockerd_pid)"
    try_all "$API" "$BATS_TEST_TMPDIR/results"
    judge "$BATS_TEST_TMPDIR/results" ''
}

restart_forever() {
    while [[ ! -e $BATS_TEST_TMPDIR/enough ]]; do runc_restart "$1" && sleep 0.1; done
}

@test "killed and restarted mid-command" {
    start API --
    restart_forever "$API" &>/dev/null 3>&- &
    local restarter=$!
    try_all "$API" "$BATS_TEST_TMPDIR/results"
    touch "$BATS_TEST_TMPDIR/enough"
    wait "$restarter" || true
    judge "$BATS_TEST_TMPDIR/results" '.*'
}

@test "each capability missing in turn" {
    local capability
    for capability in sys_ptrace sys_admin dac_read_search dac_override net_admin net_raw bpf perfmon \
        kill sys_resource syslog; do
        WRAPPER=(setpriv --bounding-set "-$capability" --inh-caps "-$capability")
        echo "without $capability"
        try_all "$HEALTHY" "$BATS_TEST_TMPDIR/results"
        judge "$BATS_TEST_TMPDIR/results" '.*'
    done
}

@test "a low open-file limit" {
    local limit
    for limit in 12 32; do
        WRAPPER=(prlimit "--nofile=$limit:$limit" setpriv --bounding-set -sys_resource)
        try_all "$HEALTHY" "$BATS_TEST_TMPDIR/results"
        judge "$BATS_TEST_TMPDIR/results" '.*'
    done
}

@test "stdout full, or closed early" {
    SINK=/dev/full try_all "$HEALTHY" "$BATS_TEST_TMPDIR/results"
    judge "$BATS_TEST_TMPDIR/results" '.*'
    local applet
    for applet in $APPLETS; do
        if [[ -s $BATS_FILE_TMPDIR/healthy/$applet.out && $(<"$BATS_TEST_TMPDIR/results/$applet.status") == 0 ]]; then
            fail "$applet lost its output, and said nothing"
        fi
    done
    # shellcheck disable=SC2016 # the inner shell expands them
    WRAPPER=(bash -c 'exec > >(:) && wait $! && exec "$@"' -)
    try_all "$HEALTHY" "$BATS_TEST_TMPDIR/results"
    judge "$BATS_TEST_TMPDIR/results" '.*'
}
