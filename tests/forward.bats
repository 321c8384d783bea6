# forward, from the host's loopback to servers that only a container can reach.
# covers: forward
# shellcheck disable=SC2154 # bats' `run` sets stderr
load lib/rig
load lib/network

setup_file() {
    runc_start SERVER -- echo 7
    runc_start API -- echo 70
    network_join "$API" "$SERVER"
}

# start_forward CONTAINER [HOST:]PORT: sets PORT to where it listens.
start_forward() {
    LOG=$BATS_TEST_TMPDIR/log
    start_job "$LOG" "$1" forward 0 "$2" --json
    wait_until test -s "$LOG.out"
    PORT=$(jq .local_port "$LOG.out")
}

@test "it listens on loopback only, relays every byte, and passes a half-close on" {
    start_forward "$API" 70
    assert_regex "$(ss -tlnH "sport = :$PORT")" " 127.0.0.1:$PORT "
    local data=$BATS_TEST_TMPDIR/data
    head -c 20000000 /dev/urandom >"$data"
    # The server's last line comes only after it has seen the end of its input.
    "$CGDBG" nc 127.0.0.1 "$PORT" <"$data" >"$data.back"
    echo '20000000 bytes' | cat "$data" - | cmp - "$data.back"
    job_status INT
    assert_equal "$status" 0
}

@test "200 connections are open at once beside a stalled one, and leave no descriptor behind" {
    start_forward "$API" 10.8.0.2:7
    local before
    before=$(ls "/proc/$JOB/fd")
    # shellcheck disable=SC2016
    run_command bash -c '
        exec {stalled}<>"/dev/tcp/127.0.0.1/$1"
        timeout 0.3 cat /dev/zero >&"$stalled"
        for i in {1..200}; do exec {fd}<>"/dev/tcp/127.0.0.1/$1" && fds[i]=$fd; done
        for i in {1..200}; do echo "client $i" >&"${fds[i]}"; done
        for i in {200..1}; do read -r -u "${fds[i]}" line && echo "$line"; done' - "$PORT"
    assert_output "$(printf 'client %s\n' {200..1})"
    has_same_files() { [[ $(ls "/proc/$JOB/fd") == "$before" ]]; }
    wait_until has_same_files
}

@test "a server on the IPv6 loopback is found too" {
    runc_start SIX -- tcp-listen ::1 80
    start_forward "$SIX" 80
    exec {client}<>"/dev/tcp/127.0.0.1/$PORT"
    is_connected() { [[ $(in_netns "$SIX" ss -tnH state established) == *'[::1]:80'* ]]; }
    wait_until is_connected
    exec {client}>&-
}

@test "a refused connection is reset and reported, and forwarding goes on" {
    start_forward "$API" 71
    local _
    for _ in 1 2; do
        run_cgdbg nc 127.0.0.1 "$PORT" </dev/null
        assert_failure 1
    done
    assert_equal "$(grep -c 'cannot connect to 71 .*Connection refused' "$LOG.err")" 2
}

@test "it ends with status 3 when the container does" {
    runc_start BRIEF -- echo 7
    start_forward "$BRIEF" 7
    container_kill "$BRIEF"
    job_status
    assert_equal "$status" 3
}

@test "bad input gets one line that names it" {
    start_forward "$API" 70
    run_cgdbg "$API" forward "$PORT" 70
    assert_error 1 'Address already in use'
    run_cgdbg "$API" forward 70000 70
    assert_error 2 "not '70000'"
    run_cgdbg "$API" forward 0 db
    assert_error 2 'expected [HOST:]PORT'
    run_cgdbg "$API" forward 0 db:80
    assert_error 1 "cannot resolve 'db'"
}
