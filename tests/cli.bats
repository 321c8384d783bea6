#!/usr/bin/env bats
# The command line that every applet shares.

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

@test "a container named after the applet is pointed to its place" {
    local words
    for words in check info ps shell 'ss -tan'; do
        # shellcheck disable=SC2086 # an applet and its flag
        run_cgdbg $words "$API"
        assert_error 2 "as in \`cgdbg $API ${words% *}\`"
    done
    run_cgdbg why "no-$API"
    assert_error 2 'cgdbg why --help'
}

@test "a familiar tool's name points to the applet that does its job" {
    run_cgdbg "$API" bash
    assert_error 2 'did you mean sh?'
    run_cgdbg "$API" netstat -tlnp
    assert_error 2 'did you mean ss?'
}

@test "a stopped container is status 3, but info answers" {
    docker_start GONE -- idle
    rig_docker kill "$GONE"
    run_cgdbg "$GONE" perfstat
    assert_error 3 "$GONE is not running"
    run_cgdbg --json "$GONE"
    assert_success
    assert_json '.state == "exited" and .host_pid == null'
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
