# Counts the results of scripts/test's stages.

passed=0 failed=0 skipped=0

# tally_failure LABEL REASON: a failure that is not a test's own.
tally_failure() {
    printf 'FAIL  %s: %s\n' "$1" "$2"
    failed=$((failed + 1))
}

# tally_tap LABEL TAP_FILE EXIT_STATUS SECONDS: counts one run, and prints its skips and failures.
# A run that broke off counts as a failure, even if every test that it reached passed.
tally_tap() {
    local label=$1 tap=$2 status=$3 seconds=$4 ok bad skips planned verdict=ok broke_off=''
    read -r ok bad skips planned < <(awk '
        /^1\.\.[0-9]+/ { planned += substr($1, 4); plans++ }
        /^(not )?ok / && tolower($0) ~ /# skip/ { skips++; next }
        /^ok / { ok++ }
        /^not ok / { bad++ }
        END { print ok + 0, bad + 0, skips + 0, plans ? planned : -1 }' "$tap")
    passed=$((passed + ok)) failed=$((failed + bad)) skipped=$((skipped + skips))

    ((bad || (status == 0 && ok + skips == planned))) || broke_off=1
    [[ $bad == 0 && -z $broke_off ]] || verdict=FAIL
    [[ $verdict == FAIL ]] || ((planned)) || return 0
    printf '%-5s %-40s %4d tests %4d s\n' "$verdict" "$label" $((ok + bad + skips)) "$seconds"
    awk -v verdict="$verdict" '
        tolower($0) ~ /^(not )?ok .*# skip/ || (verdict == "FAIL" && !/^(ok |1\.\.)/) {
            print "      " $0
        }' "$tap"
    [[ -z $broke_off ]] || tally_failure "$label" "broke off, with status $status"
}

# Prints the last line, and succeeds if something ran and nothing failed.
tally_summary() {
    ((passed + failed + skipped)) || tally_failure tests "none matched"
    echo "$passed passed, $failed failed, $skipped skipped"
    ((failed == 0))
}
