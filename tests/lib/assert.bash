# Running cgdbg, and assertions beyond bats-assert's.
# shellcheck disable=SC2154 # bats' `run` sets status, output, stderr and stderr_lines

# run_command COMMAND...: bats' `run`, with $stderr apart from $output. A hang, a crash or a
# sanitizer's report fails the test at once. What it prints is shown only if the test fails.
run_command() {
    run --separate-stderr timeout --kill-after 5 $((RIG_PATIENCE * 2)) "$@"
    printf '$ %s\n%s' "$*" "${stderr:+$stderr$'\n'}"
    # 124 is timeout's status. The others are SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV. The unwinder's
    # sandbox cannot print a report, so cgdbg says that it crashed.
    if [[ $status =~ ^(124|132|134|135|136|139)$ || $stderr =~ Sanitizer:|:\ runtime\ error:|it\ crashed\ or ]]; then
        fail "it hung or crashed, with status $status"
    fi
}

run_cgdbg() {
    run_command "$CGDBG" "$@"
}

# The words that run a command as a user with no rights: `"${AS_NOBODY[@]}" id`.
AS_NOBODY=(setpriv --reuid 65534 --regid 65534 --clear-groups)

# public_copy FILE: prints the path of a copy that any user can run, wherever the checkout is.
public_copy() {
    local dir
    dir=$RIG_DIR/$(unique_name public)
    install -D "$1" "$dir/${1##*/}" && echo "$dir/${1##*/}"
}

run_cgdbg_as_nobody() {
    run_command "${AS_NOBODY[@]}" "$(public_copy "$CGDBG")" "$@"
}

# run_cgdbg_without CAPABILITY[,CAPABILITY] ARGS...: as root, but without e.g. sys_admin.
run_cgdbg_without() {
    run_command setpriv --bounding-set "-${1//,/,-}" --inh-caps "-${1//,/,-}" "$CGDBG" "${@:2}"
}

# json FILTER [JQ_OPTION...]: prints a part of $output, raw.
json() {
    jq -rc "${@:2}" "$1" <<<"$output"
}

# assert_json FILTER [JQ_OPTION...]: the filter gives at least one value, and only `true`.
assert_json() {
    local result
    result=$(jq -c "${@:2}" "$1" <<<"$output" 2>&1) && [[ $result =~ ^(true[[:space:]]?)+$ ]] && return
    fail "$(printf 'not true: %s\ngave: %s\noutput: %s' "$*" "$result" "$output")"
}

# assert_json_equal FILTER EXPECTED: the filter gives this text. Strings go without quotes.
# EXPECTED may not be empty, because that is what a failed `$(COMMAND)` gives.
assert_json_equal() {
    local result
    result=$(json "$1" 2>&1) && [[ -n $2 && $result == "$2" ]] && return
    fail "$(printf 'filter: %s\nexpected: %s\ngave: %s\noutput: %s' "$1" "$2" "$result" "$output")"
}

assert_numbers() {
    local number
    for number; do
        [[ $number =~ ^-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?$ ]] || fail "'$number' is not a number" ||
            return
    done
}

# assert_between ACTUAL LOW HIGH, inclusive.
assert_between() {
    assert_numbers "$1" "$2" "$3" || return
    awk "BEGIN { exit !($1 >= $2 && $1 <= $3) }" || fail "$1 is not between $2 and $3"
}

# assert_near ACTUAL EXPECTED TOLERANCE: the tolerance is absolute, or a share of EXPECTED like 5%.
assert_near() {
    local margin=$3
    assert_numbers "$1" "$2" "${3%\%}" || return
    [[ $3 != *% ]] || margin="${2#-} * ${3%\%} / 100"
    awk "BEGIN { exit !($1 >= ($2) - $margin && $1 <= ($2) + $margin) }" ||
        fail "$1 is not within $3 of $2"
}

# assert_same ACTUAL EXPECTED: as assert_equal, for two commands' outputs. Two empty ones fail.
assert_same() {
    [[ -n $2 ]] || fail "the expected value is empty, and the actual one is '$1'" || return
    assert_equal "$1" "$2"
}

# assert_stderr [--partial|--regexp] TEXT, and refute_stderr: as assert_output and refute_output.
assert_stderr() {
    output=$stderr assert_output "$@"
}

refute_stderr() {
    output=$stderr refute_output "$@"
}

# assert_error STATUS TEXT: that status, nothing on stdout, and one line on stderr that holds TEXT.
assert_error() {
    assert_failure "$1" && assert_output '' && assert_stderr --partial "$2" || return
    ((${#stderr_lines[@]} == 1)) || fail "expected one line on stderr: $stderr"
}
