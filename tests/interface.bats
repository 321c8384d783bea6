#!/usr/bin/env bats
# Nothing that a release had may go missing. Each line in tests/fixtures/interface/ was true of a
# release, and scripts/record-interface adds the lines of a new one.
# covers: every-applet

load lib/rig
load lib/interface

setup_file() {
    local kind job jobs=()
    interface_begin
    # Much of the time is spent waiting, so the kinds are checked side by side.
    for kind in applets flags words statuses rules metrics json; do
        missing "$kind" >"$BATS_FILE_TMPDIR/$kind" 3>&- &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do
        wait "$job"
    done
}

assert_kept() {
    local lines
    assert [ -s "$INTERFACE/$1" ]
    lines=$(<"$BATS_FILE_TMPDIR/$1")
    [[ -z $lines ]] || fail "in tests/fixtures/interface/$1, but no longer true:"$'\n'"$lines"
}

@test "every released applet and alias exists" {
    refute parses no-such-applet
    assert_kept applets
}

@test "every released flag is accepted, and needs a value only if it did then" {
    refute parses ps --no-such-flag
    refute parses cgdbg --no-such-flag
    refute parses kubectl-cgdbg --no-such-flag
    assert_kept flags
}

@test "every released column, sort key, event and keyword is accepted" {
    assert_kept words
}

@test "exit statuses are as released" {
    assert_kept statuses
}

@test "why and check have every released rule code" {
    assert_kept rules
}

@test "metrics has every released series, with its type and labels" {
    assert_kept metrics
}

@test "the JSON has every released key" {
    assert_kept json
}
