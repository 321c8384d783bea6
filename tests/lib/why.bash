# Assertions on what `why` finds.
# shellcheck disable=SC2154 # bats' `run` sets output

# run_why CONTAINER [DURATION]
run_why() {
    run_cgdbg "$1" why "${2:-0.5}" --json
}

# assert_found CODE SEVERITY SUMMARY_REGEX: `why` raised it, and so has status 1. SEVERITY is
# "warning|critical" where it depends on the machine's speed.
assert_found() {
    assert_failure 1
    # shellcheck disable=SC2016 # jq's variables
    assert_json 'any(.findings[]; .code == $code and (.severity | IN($severity | split("|")[])) and (.summary | test($text)))' \
        --arg code "$1" --arg severity "$2" --arg text "$3"
}

# assert_quiet_on CODE...: each was checked, and is no warning.
assert_quiet_on() {
    local code
    for code; do
        # shellcheck disable=SC2016 # jq's variables
        assert_json 'any(.checked[]; . == $code), all(.findings[]; .code != $code or .severity == "info")' \
            --arg code "$code"
    done
}

# assert_ranked CAUSE SYMPTOM
assert_ranked() {
    assert_json ".findings | map(.code) | index(\"$1\") != null and index(\"$1\") < index(\"$2\")"
}

# investigate CONTAINER [DURATION]: as run_why, but by way of a bundle. The findings that were made
# as it was written must be those that `why --from` makes of it.
investigate() {
    local bundle=$BATS_TEST_TMPDIR/investigated.json
    run_cgdbg "$1" bundle -o "$bundle" "${2:-1.5}"
    assert_success
    run_cgdbg why --from "$bundle" --json
    assert_equal "$(jq -c '[.findings, .checked, .unchecked]' <<<"$output")" \
        "$(jq -c '[.findings, .checked, .unchecked]' "$bundle")"
}

# assert_cause CODE REGEX...: one of the first two findings has this code, is a warning or worse,
# and has a summary that matches each expression.
assert_cause() {
    assert_failure 1
    # shellcheck disable=SC2016 # jq's variables
    jq -e --arg code "$1" 'any(.findings[:2][]; .code == $code and .severity != "info"
        and (.summary as $summary | all($ARGS.positional[]; . as $text | $summary | test($text))))' \
        --args "${@:2}" <<<"$output" >/dev/null ||
        fail "the first two findings have no $1 with: ${*:2}"$'\n'"$(jq -c '.findings[], .unchecked[]' <<<"$output")"
}

# assert_healthy: it draws no warning, unless for a CPU or disk that other tests keep busy.
assert_healthy() {
    jq -e 'all(.findings[]; .severity == "info" or .code == "cpu_neighbor" or .code == "io_neighbor")' \
        <<<"$output" >/dev/null || fail "it draws a warning: $(jq -c '.findings[]' <<<"$output")"
    assert_json '.checked | index("cpu_throttled") and index("memory_near_limit")'
}
