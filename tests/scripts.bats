#!/usr/bin/env bats
# The scripts that decide what is built, installed and tested.
# covers: scripts/check-requirements

load lib/rig

setup() {
    cd "$REPO" || return
    STUBS=$BATS_TEST_TMPDIR/bin
    mkdir "$STUBS"
}

# stub NAME: a program whose text is on stdin.
stub() {
    { echo '#!/bin/bash' && cat; } >"$STUBS/$1"
    chmod +x "$STUBS/$1"
}

# in_runner FUNCTION ARG...: calls a part of scripts/test.
in_runner() {
    # shellcheck disable=SC2016 # the inner shell expands them
    REPO=$REPO RESULTS=$BATS_TEST_TMPDIR/results run_command bash -euo pipefail -O extglob -c \
        'for part in tally tags changed; do source "scripts/lib/$part.bash"; done; "$@"' - "$@"
}

# chosen_for PATH...
chosen_for() {
    in_runner checks_for "$@"
    assert_success
    run xargs < <(sort -u <<<"$output")
}

@test "a library that is too old, or missing, is named with the version that it takes" {
    sed 's/^Version:.*/Version: 0.5.0/' "$(pkg-config --path libbpf)" >"$BATS_TEST_TMPDIR/libbpf.pc"
    PKG_CONFIG_PATH=$BATS_TEST_TMPDIR run_command make -s BUILD="$BATS_TEST_TMPDIR/build"
    assert_failure
    assert_stderr --partial 'needs libbpf 1.0 or later, and this machine has 0.5.0'
    assert_stderr --partial 'make static'
    refute_stderr --partial 'error:'

    PKG_CONFIG_LIBDIR=$STUBS run_command make -s BUILD="$BATS_TEST_TMPDIR/build" CLANG=absent
    assert_failure
    assert_stderr --regexp 'needs jansson [0-9.]+ or later, which is not installed'
    assert_stderr --regexp 'needs clang [0-9]+ or later, which is not installed'
}

@test "where bpftool is no package and its script does not work, as on Ubuntu, deps takes linux-tools" {
    stub bpftool <<<'exit 2'
    stub dpkg-query <<<'exit 1'
    stub apt-get <<<"echo \"\$*\" >>$BATS_TEST_TMPDIR/calls"
    # shellcheck disable=SC2016 # the stub expands it
    stub apt-cache <<<'[[ $2 == bpftool ]] && echo "Candidate: (none)" || echo "Candidate: 6.8.0-31.31"'
    CGDBG_CACHE=$STUBS PATH=$STUBS/tools/usr/bin:$STUBS:$PATH run_command scripts/deps build
    assert_success
    run grep install "$BATS_TEST_TMPDIR/calls"
    assert_output --regexp ' --no-upgrade linux-tools-generic$'
}

@test "a skip is a failure unless it is listed, and one for a layout needs a pass elsewhere" {
    printf '%s\n' 1..4 'ok 1 a # skip needs cgroup layout v2, and this is v1' \
        'ok 2 b # skip needs cgroup layout v2, and this is v1' 'ok 3 c # skip no mood' 'ok 4 d # skip' \
        >"$BATS_TEST_TMPDIR/v1.tap"
    printf '%s\n' 1..2 'ok 1 a' 'ok 2 c' >"$BATS_TEST_TMPDIR/v2.tap"
    in_runner eval "for place in v1 v2; do tally_tap \$place $BATS_TEST_TMPDIR/\$place.tap 0 1; done
        tally_judge_skips; tally_summary"
    assert_failure
    refute_line --regexp '^FAIL.*"a"'
    assert_line --regexp '^FAIL  v1: "b" .* it passed nowhere else'
    assert_line --regexp '^FAIL  v1: "c" .* does not list that'
    assert_line --regexp '^FAIL  v1: "d" .* does not list that'
    assert_line '2 passed, 3 failed, 4 skipped'
}

@test "--changed chooses an applet's tests, those of all that call a function, and none for a doc" {
    chosen_for applets/net/forward.c
    assert_output 'tests/every-applet.bats tests/forward.bats tests/interface.bats'
    chosen_for toolbox/kernel/net/packet_filter.h
    # The rules on lookups use it too, and so does each applet that runs rules.
    assert_output "$({
        grep -lE '^# covers:.* (capture|dnssnoop|tcpconnect|why|check|bundle|compare|report|record|every-applet)( |$)' tests/*.bats
        echo unit
    } | sort | xargs)"
    chosen_for toolbox/kernel/net/socket_files.bpf.c
    assert_output --partial tests/ss.bats
    chosen_for toolbox/base/text.c
    assert_output "$(printf '%s\n' tests/*.bats unit | sort | xargs)"
    chosen_for tests/lib/podman.bash
    assert_output --partial tests/runtimes.bats
    refute_output --partial tests/ss.bats
    chosen_for docs/cli.md
    assert_output ''
}
