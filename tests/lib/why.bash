# Assertions on what `why` finds.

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
