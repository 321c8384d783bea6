#!/usr/bin/env bats
# The command line that every applet shares.
# shellcheck disable=SC2016 # backquotes in messages, and variables of jq

load lib/rig

setup_file() {
    docker_start API -- tcp-listen 0.0.0.0 8080
}

applet_names() {
    "$CGDBG" --help | sed -n '/^Containers:/,/^Options:/s/^  \([a-z][a-z-]*\) .*/\1/p'
}

@test "--version and --help work" {
    run_cgdbg --version
    assert_output --regexp '^cgdbg [0-9]+\.[0-9]+\.[0-9]+$'
    run_cgdbg -h
    assert_success
    assert_line --regexp '^  perfstat +CPU counters'
}

@test "every applet has help with examples, and refuses an unknown flag" {
    mapfile -t applets < <(applet_names)
    assert [ "${#applets[@]}" -ge 55 ]
    for applet in "${applets[@]}"; do
        help=$("$CGDBG" "$applet" --help)
        [[ $help == "Usage: cgdbg [TARGET] $applet "*$'\nExamples:\n  cgdbg '* ]] || fail "$help"
        [[ ! $help =~ [^$'\n']{101} ]] || fail "a line has over 100 columns: $help"
        run_cgdbg "$API" "$applet" --no-such-flag
        assert_error "$([[ $applet == exec ]] && echo 125 || echo 2)" "unknown option '--no-such-flag'"
    done
}

@test "a mistyped name or applet gets one line with the near ones" {
    run_cgdbg "${API/api/apj}" perfstat
    assert_error 3 "did you mean $API"
    run_cgdbg "$API" perfstats
    assert_error 2 'did you mean perfstat?'
    run_cgdbg perfsat
    assert_error 3 'the applet perfstat'
    run_cgdbg
    assert_error 2 'cgdbg --help'
    run_cgdbg $'a\e[2Jb\nc'
    assert_error 3 'a\x1b[2Jb\nc'
}

@test "the container may follow the applet where the word can mean nothing else" {
    local pid
    pid=$(container_pid "$API")
    run_cgdbg info "$(rig_docker ps -q -f "name=$API")" --field host_pid
    assert_output "$pid"
    run_cgdbg ps "$API" o host_pid=
    assert_output --regexp "^ *$pid$"
    run_cgdbg ss -tln "docker:$API" sport = 8080
    assert_line --partial 0.0.0.0:8080
    run_cgdbg ip -br "$API" address show eth0
    assert_output --partial "$(rig_docker inspect -f '{{.NetworkSettings.IPAddress}}' "$API")/"
    run_cgdbg throttle "$API" 0.01 --json
    assert_json '.name == $name, .window.elapsed_usec > 0' --arg name "$API"
    run_cgdbg top "$API" -n 1 -d 0.01
    assert_output --partial '/workload tcp-listen'
    run_cgdbg nc -z "$API" 127.0.0.1 8080
    assert_success

    run_cgdbg why "${API/api/apj}"
    assert_error 2 "did you mean $API? (see \`cgdbg why --help\`)"
    run_cgdbg ps aux "$API"
    assert_error 2 "as in \`cgdbg $API ps\`"
    run_cgdbg "$API" info "$API"
    assert_error 2 'unexpected argument'
}

@test "a path or a keyword keeps its meaning, though a container has that name" {
    cd "$BATS_TEST_TMPDIR"
    echo ours >"$API"
    run_cgdbg cat "$API"
    assert_output ours
    runc_start FLAGS --name xww -- idle
    run_cgdbg ps xww --json
    assert_json 'any(.[]; .host_pid == $pid)' --argjson pid $$
}

@test "cp takes TARGET:PATH, unless a file has that name" {
    cd "$BATS_TEST_TMPDIR"
    run_cgdbg cp "docker:$API:/workload" "docker:$API:/etc/hostname" .
    assert_success
    cmp workload "$WORKLOAD"
    assert_same "$(<hostname)" "$(rig_docker inspect -f '{{.Config.Hostname}}' "$API")"
    run_cgdbg cp hostname "$API:/tmp"
    assert_error 2 'only out of a container'
    run_cgdbg cp "$API:/workload" other:/workload .
    assert_error 2 "write each source as $API:PATH"
    mkdir "$API:"
    echo ours >"$API:/workload"
    "$CGDBG" cp "$API:/workload" copy
    assert_equal "$(<copy)" ours
}

@test "help APPLET and -h are --help, unless -h has another meaning" {
    local applet
    assert_same "$("$CGDBG" help)" "$("$CGDBG" --help)"
    assert_same "$("$CGDBG" "$API" help ls)" "$("$CGDBG" ls --help)"
    for applet in why ps kill find exec; do
        assert_same "$("$CGDBG" help "$applet")" "$("$CGDBG" "$applet" --help)"
        assert_same "$("$CGDBG" "$applet" -h)" "$("$CGDBG" "$applet" --help)"
    done
    run_cgdbg "$API" free -h
    assert_line --regexp '^Mem: '
    run_cgdbg "$API" ip -h link
    assert_error 2 "unknown option '-h'"
    run_cgdbg "$API" find /workload ! -name -h
    assert_output /workload
}

@test "on a terminal, ps and ls with no container say whose they show" {
    term_start "$CGDBG" ls -d /
    term_wait_exit 0
    assert_regex "$(term_screen)" 'these are your own files'
    term_start "$CGDBG" ps -p 1 "$API"
    term_wait_exit 0
    refute_regex "$(term_screen)" 'your own'
    run_cgdbg ps
    assert_stderr ''
}

@test "a familiar tool's name points to the applet that does its job" {
    run_cgdbg "$API" netstat -tlnp
    assert_error 2 'use `ss`'
    run_cgdbg tcpdump -i eth0
    assert_error 2 'use `capture`'
    run_cgdbg inspect "$API"
    assert_error 2 'use `info`'
    run_cgdbg dig
    assert_error 3 'use `nslookup`'
    run_cgdbg "$API" shell -c 'jstack 1; echo $?'
    assert_output 127
    assert_stderr --partial 'use `stack`'
    run_cgdbg lgos "$API"
    assert_error 2 'did you mean logs?'
}

@test "a stopped container is status 3, but info answers" {
    docker_start GONE -- idle
    rig_docker kill "$GONE"
    run_cgdbg "$GONE" perfstat
    assert_error 3 "$GONE is not running"
    run_cgdbg --json "$GONE"
    assert_success
    assert_json '.state == "exited" and .host_pid == null and has("pod")'
    run_cgdbg "$GONE"
    assert_line --regexp '^exit_status +137$'
    refute_line --regexp '^(pod|host_pid|cgroups|namespaces)'
}

@test "a run without root gets one line and status 4" {
    run_cgdbg_as_nobody "$API" perfstat
    assert_error 4 'as root'
}

@test "common options work before the target, after it, and after the applet" {
    for line in "--json $API info" "$API --json info" "$API info --json" "-t $API --json"; do
        read -ra words <<<"$line"
        run_cgdbg "${words[@]}"
        assert_json_equal .host_pid "$(container_pid "$API")"
    done
    run_cgdbg --timeout soon "$API"
    assert_error 2 "not 'soon'"
}

@test "a container may be named like an applet" {
    runc_start NAMED --name perfstat -- idle
    run_cgdbg --json perfstat info
    assert_json_equal .host_pid "$(container_pid "$NAMED")"
    run_cgdbg --json -t perfstat
    assert_json_equal .name perfstat
    run_cgdbg perfstat --help
    assert_line --index 0 --partial 'Usage: cgdbg [TARGET] perfstat'
}

@test "through a link, the binary is that applet" {
    ln -s "$CGDBG" "$BATS_TEST_TMPDIR/info"
    ln -s "$CGDBG" "$BATS_TEST_TMPDIR/cgdbg-info"
    CGDBG_TARGET=$API run_command "$BATS_TEST_TMPDIR/info" --json
    assert_json_equal .name "$API"
    run_command "$BATS_TEST_TMPDIR/cgdbg-info" --json
    assert_json_equal .name self
}

@test "colour is for terminals, unless asked for or refused" {
    run_cgdbg "$API" list
    assert_line --index 0 --regexp '^NAME '
    refute_output --partial $'\e'
    run_cgdbg --color=always "$API" list
    assert_output --partial $'\e[1m'
    term_start "$CGDBG" "$API" list
    term_wait_exit 0
    assert_regex "$(term_screen -e)" $'\e\\[1mNAME'
    term_start env NO_COLOR=1 "$CGDBG" "$API" list
    term_wait_exit 0
    run term_screen -e
    assert_line --regexp '^NAME '
    refute_line --regexp $'NAME.*\e'
}

@test "a failed write to stdout is an error" {
    # shellcheck disable=SC2016 # expanded by the inner shell
    run_command sh -c '"$0" "$1" info >/dev/full' "$CGDBG" "$API"
    assert_error 4 'No space left on device'
    # shellcheck disable=SC2016
    run_command sh -c '"$0" "$1" info >&-' "$CGDBG" "$API"
    assert_error 4 'cannot write the output'
}

@test "an applet keeps only the capabilities that it declares" {
    spawn COUNTING "$CGDBG" "$API" perfstat 1m
    # CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE, CAP_SYS_ADMIN and CAP_PERFMON
    wanted=$(printf %016x $((1 << 2 | 1 << 19 | 1 << 21 | 1 << 38)))
    wait_until grep -q "^CapEff:.$wanted" "/proc/$COUNTING/status"
    assert_equal "$(grep -cE "^Cap(Prm|Eff|Bnd):.$wanted" "/proc/$COUNTING/status")" 3
}
