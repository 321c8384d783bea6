# Running tracers in the background.

# start_tracer ARGS...: returns once it is attached, with its PID in $tracer.
start_tracer() {
    (exec "$CGDBG" "$@" >"$BATS_TEST_TMPDIR/out.$BASHPID" 2>"$BATS_TEST_TMPDIR/err.$BASHPID" 3>&-) &
    tracer=$!
    defer kill_tracer "$tracer" "$(process_start_time "$tracer")"
    wait_until tracer_has_begun
}

kill_tracer() {
    [[ $(process_start_time "$1") != "$2" ]] || kill -KILL "$1"
}

tracer_has_begun() {
    local log=$BATS_TEST_TMPDIR/err.$tracer
    [[ -e $log && $(<"$log") == *'Ctrl-C ends it'* ]] || process_gone "$tracer"
}

# tracer_printed N TEXT: whether at least N of its lines hold the text.
tracer_printed() {
    (($(grep -cF -- "$2" "$BATS_TEST_TMPDIR/out.$tracer") >= $1))
}

# finish_tracer [PID [STATUS]]: waits for its end, and sets $output and $stderr as run does.
# shellcheck disable=SC2034 # the assertions read them
finish_tracer() {
    local pid=${1:-$tracer}
    wait_until process_gone "$pid" || return
    status=0
    wait "$pid" || status=$?
    output=$(<"$BATS_TEST_TMPDIR/out.$pid") stderr=$(<"$BATS_TEST_TMPDIR/err.$pid")
    mapfile -t lines <"$BATS_TEST_TMPDIR/out.$pid"
    echo "$stderr"
    assert_equal "$status" "${2:-0}"
}

# stop_tracer [PID]: the same, after Ctrl-C. It fails if the tracer has already ended.
stop_tracer() {
    local pid=${1:-$tracer}
    if process_gone "$pid"; then
        fail "the tracer ended before Ctrl-C: $(<"$BATS_TEST_TMPDIR/err.$pid")"
        return
    fi
    kill -INT "$pid"
    finish_tracer "$@"
}

# Turns the JSON lines in $output into one array.
gather_lines() {
    output="[${output//$'\n'/,}]"
}

# exec_for_test CONTAINER COMMAND...: runc_exec, with what it starts killed when the test ends.
exec_for_test() {
    defer kill_added_processes "$1"
    runc_exec "$@"
}

# stage VAR CONTAINER COMMAND...: the same, held back until SIGUSR1; VAR gets its host PID. Load
# that begins only after the tracers have, and ends by itself, keeps a guest from crawling.
stage() {
    exec_for_test "$2" await + "${@:3}"
    printf -v "$1" %s "$(container_pids "$2" | grep -vx "$(container_pid "$2")")"
}

kill_added_processes() {
    local first pid
    first=$(container_pid "$1")
    for pid in $(container_pids "$1"); do
        ((pid == first)) || kill -KILL "$pid"
    done
}

# set_quota CONTAINER|CGROUP USEC: that much in each 100 ms, until the test ends.
set_quota() {
    local folder file=cpu.max none=max
    folder=$(cgroup_dir "$1" cpu)
    [[ -e $folder/$file ]] || file=cpu.cfs_quota_us none=-1
    defer write_setting "$folder/$file" "$none"
    write_setting "$folder/$file" "$2"
}
