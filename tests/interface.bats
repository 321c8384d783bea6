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

# abbreviations_at_risk APPLET: prints "PREFIX OPTION [VALUE]" for each prefix that fitted only one
# released option, and that a newer option starts with too.
abbreviations_at_risk() {
    local words=("$1")
    [[ $1 != cgdbg ]] || words=()
    "$CGDBG" --complete "${words[@]}" -- | awk -v applet="$1" '
        FILENAME != "-" { if ($1 == applet && $2 ~ /^--/) released[$2] = $3; next }
        !($1 in released) {
            for (n = 3; n <= length($1); n++) {
                prefix = substr($1, 1, n)
                fits = 0
                for (option in released)
                    if (index(option, prefix) == 1) { fits++; meant = option }
                if (fits == 1) print prefix, meant, released[meant]
            }
        }' "$INTERFACE/flags" -
}

@test "every abbreviation of a released long option means the same" {
    local applet prefix option value words message count=0 broken=''
    for applet in cgdbg $(<"$INTERFACE/applets"); do
        words=(-t unused "$applet")
        [[ $applet != cgdbg ]] || words=()
        while read -r prefix option value; do
            # The refusal of a missing or unwanted value names the option that was understood.
            [[ -n $value ]] || prefix+='=?'
            message=$("$CGDBG" "${words[@]}" "$prefix" 2>&1 </dev/null) || true
            [[ $message == *": $option "@(needs|takes)* ]] || broken+="$applet $prefix was $option: $message"$'\n'
            count=$((count + 1))
        done < <(abbreviations_at_risk "$applet")
    done
    assert [ "$count" -gt 0 ]
    [[ -z $broken ]] || fail "give the new option a key from LONG_ONLY_LATER:"$'\n'"$broken"
}
