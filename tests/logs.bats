#!/usr/bin/env bats
# `logs`, against what the engines' own commands print.
# covers: logs

load lib/rig
load lib/runtimes
load lib/dead

# Quotes, HTML, UTF-8, an empty line, and lines that a runtime splits in two and in three.
VARIED=(say $'"q" \\ <b>&\t\xc3\xa9\xe2\x80\xa8\n\n' + lines 2 20000 + lines 1 40000 + lines 30)

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# agrees_with ENGINE CONTAINER [OPTION...]
agrees_with() {
    "$1" logs "${@:3}" "$2" &>expected
    assert [ -s expected ]
    "$CGDBG" logs "${@:3}" "$2" >actual
    cmp expected actual
}

numbered() {
    seq -f "line %0${3:-1}.0f" "$1" "$2"
}

log_of() {
    rig_docker inspect --format '{{.LogPath}}' "$1"
}

# bats test_tags=guest-debian-13
@test "Docker's json-file and local logs, with the daemon stopped" {
    dockerd_start
    docker_run_to_end JSON -- "${VARIED[@]}" + exit 0
    docker_run_to_end LOCAL --log-driver local -- "${VARIED[@]}" + exit 0
    agrees_with rig_docker "$JSON" -t --tail 7
    agrees_with rig_docker "$LOCAL" -t -n 7
    agrees_with rig_docker "$JSON"
    stop_process "$(dockerd_pid)"
    "$CGDBG" "$JSON" logs | cmp expected -
    "$CGDBG" "$LOCAL" logs | cmp expected -
    # Docker counts the parts of a line.
    "$CGDBG" "$JSON" logs -n 32 | cmp <(tail -n 32 expected) -
    "$CGDBG" "$LOCAL" logs -n 32 | cmp <(tail -n 32 expected) -
}

@test "why says when it has read only the end of a log, and logs refuses too many rotated files" {
    docker_start API -- lines 21000 20 + idle
    has_logged() { "$CGDBG" "$API" logs -n 1 | grep -q ready; }
    wait_until has_logged
    run_cgdbg "$API" why 0.1 --no-trace --json
    assert_json 'any(.unchecked[]; .code == "log_errors" and .reason == "only its last 20000 lines were read")'
    local log
    log=$(rig_docker inspect -f '{{.LogPath}}' "$API")
    touch "$log".{1..1001}
    run_cgdbg "$API" logs
    assert_error 4 'more than 1000 rotated files'
}

@test "rotated and compressed files are read in order" {
    local driver count
    for driver in json-file local; do
        docker_run_to_end API --log-driver $driver --log-opt max-size=100k --log-opt max-file=20 \
            --log-opt compress=true -- lines 8000 100 + exit 0
        is_compressed() { compgen -G "$(docker_dir)/data/containers/$(container_id "$API")/**.10.gz" ||
            compgen -G "$(docker_dir)/data/containers/$(container_id "$API")/*/*.10.gz"; }
        wait_until is_compressed
        "$CGDBG" "$API" logs | cmp <(numbered 1 8000 100) -
        for count in 0 1 700 5000 9000; do
            "$CGDBG" "$API" logs --tail $count | cmp <(numbered 1 8000 100 | tail -n $count) -
        done
    done
}

@test "--since and --until select by time, in each spelling" {
    docker_run_to_end API -- lines 3000 60 + sleep 1200 + say $'middle\n' + sleep 100 + say $'late\n' + exit 0
    local time
    time=$(rig_docker logs -t "$API" | awk '$2 == "middle" { print $1 }')
    agrees_with rig_docker "$API" --since "$time"
    agrees_with rig_docker "$API" --until "$time"
    export TZ=EST5
    for time in "@$(date -d "$time" +%s.%N)" "$(date -d "$time" '+%F %T.%N')" "$(date -d "$time" +%T.%N)" \
        "$(date -d "$time" +%FT%T.%N%:z)"; do
        run_cgdbg "$API" logs --since "$time"
        assert_output $'middle\nlate'
    done
    run_cgdbg "$API" logs --until "$time" -n 2
    assert_output "$(numbered 3000 3000 60)"$'\nmiddle'
    run_cgdbg "$API" logs --since 1h30m -n 1
    assert_output late
    run_cgdbg "$API" logs --since yesterday
    assert_error 2 'takes a time such as 10m'
    run_cgdbg "$API" logs --since 1m --until 2m
    assert_error 2 'is later than --until'
}

@test "JSON has the time and the stream, and a last line needs no newline" {
    docker_run_to_end API -- say $'out\n' + sleep 100 + complain 'no newline' + exit 0
    run_cgdbg "$API" logs --json
    assert_equal "$(jq -r '"\(.time) \(.line)"' <<<"$output")" "$(rig_docker logs -t "$API" 2>&1 | sort)"
    assert_equal "$(jq -r .stream <<<"$output")" $'stdout\nstderr'
}

@test "a damaged line is counted and skipped" {
    docker_run_to_end API -- lines 5 + exit 0
    sed -i -e '2s/"stream.*//' -e '4s/^/{"log":"cut sho/' "$(log_of "$API")"
    run_cgdbg "$API" logs
    assert_success
    assert_output $'line 1\nline 3\nline 4\nline 5'
    assert_stderr --partial 'skipped 2 damaged lines'
}

@test "a remote driver is read from Docker's cache, and one with no log is named" {
    local remote=(--log-driver gelf --log-opt gelf-address=udp://127.0.0.1:9)
    docker_run_to_end CACHED "${remote[@]}" -- lines 5 1 50 + exit 0
    agrees_with rig_docker "$CACHED"
    docker_run_to_end UNCACHED "${remote[@]}" --log-opt cache-disabled=true -- exit 0
    run_cgdbg "$UNCACHED" logs
    assert_error 4 "the log driver 'gelf', which keeps no log"
    docker_run_to_end NONE --log-driver none -- exit 0
    run_cgdbg "$NONE" logs
    assert_error 4 "the log driver 'none'"
    runc_start BARE -- idle
    run_cgdbg "$BARE" logs
    assert_error 4 'runc keeps no log'
}

@test "-p is the run that died, while the next one runs" {
    docker_start API --network none --restart on-failure -- only-once /mark + lines 2 + exit 3
    run_cgdbg "$API" logs -p
    assert_output $'line 1\nline 2'
    rig_docker kill "$API"
    run_cgdbg "$API" logs --previous
    assert_output $'second run\nready'
    docker_start FIRST --network none -- idle
    run_cgdbg "$FIRST" logs -p
    assert_error 1 'has no earlier run'
}

@test "-f follows rotations and a restart, and ends when the container stays stopped" {
    local files
    for files in --log-driver={json-file,local}; do
        docker_start API --network none --restart on-failure "$files" --log-opt max-size=20k \
            --log-opt max-file=50 --log-opt compress=true -- only-once /mark + await + lines 2000 200 + \
            lines 100 200 2 + exit 3
        spawn FOLLOWER "$CGDBG" "$API" logs -f >followed 2>errors
        wait_until grep -q ready followed
        container_signal "$API" USR1
        wait_until grep -q 'second run' followed
        rig_docker kill "$API"
        wait "$FOLLOWER"
        cmp <(echo ready && numbered 1 2000 200 && numbered 1 100 200 && printf 'second run\nready\n') followed
        assert_equal "$(<errors)" ''
    done
}

@test "a terminal keeps colours and nothing else, and a pipe gets the bytes" {
    local line=$'\e[31mred\e]0;title\a\e[2J\rforged'
    docker_run_to_end API -- say "$line"$'\r\n' + exit 0
    run_cgdbg "$API" logs
    assert_output "$line"$'\r'
    run env -u NO_COLOR TERM=xterm script -qec "$CGDBG $API logs" /dev/null
    assert_output $'\e[31mred''\x1b]0;title\x07\x1b[2J\rforged'$'\e[0m\r'
    run env NO_COLOR=1 script -qec "$CGDBG $API logs" /dev/null
    refute_output --partial $'\e'
}

# bats test_tags=guest-debian-13
@test "Podman's log" {
    podman_run_to_end API -- "${VARIED[@]}" + exit 0
    agrees_with rig_podman "$API"
    "$CGDBG" "$API" logs -n 32 | cmp <(tail -n 32 expected) -
}

# bats test_tags=guest-only,guest-systemd
@test "journald, from Docker and Podman, without what another user wrote under the same id" {
    dockerd_start_systemd
    docker_run_to_end DOCKER --log-driver journald -- "${VARIED[@]}" + say $'\e[1mlast\n' + exit 0
    podman_run_to_end PODMAN --log-driver journald -- "${VARIED[@]}" + say $'\e[1mlast\n' + exit 0
    "$WORKLOAD" "${VARIED[@]}" + say $'\e[1mlast\n' + exit 0 >expected
    printf '%s\n' MESSAGE=forged "CONTAINER_ID_FULL=$(container_id "$DOCKER")" |
        setpriv --reuid "$ROOTLESS_UID" --regid "$ROOTLESS_UID" --clear-groups logger --journald
    journalctl --sync
    local name
    for name in "$DOCKER" "$PODMAN"; do
        "$CGDBG" --timeout 10 "$name" logs | cmp expected -
        "$CGDBG" --timeout 10 "$name" logs -n 32 --since 1h | cmp <(tail -n 32 expected) -
    done
    docker_start LIVE --network none --log-driver journald -- await + lines 2
    spawn FOLLOWER "$CGDBG" --timeout 10 "$LIVE" logs -f >followed
    container_resume "$LIVE"
    wait_until grep -q 'line 2' followed
}

@test "the container may come last, and one that is called logs is still a container" {
    run_cgdbg logs
    assert_error 2 'name a container'
    run_cgdbg logs no-such-container
    assert_error 3 'no container is named'
    runc_start API --name dmesg -- idle
    run_cgdbg dmesg --json
    assert_json_equal .host_pid "$(container_pid dmesg)"
}
