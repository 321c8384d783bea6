# Checks the output of many applets with one call of jq, which is slow to start in a guest. A test
# lists what it expects, and then calls `verify`, which names every command that was wrong.
#
# COMMAND is an applet and its arguments, separated by spaces. It runs on the container in TARGET.
# FILTER is for jq, and must give at least one value and only `true`. STATUS is 0 by default.
# shellcheck disable=SC2016 # jq's variables

EXPECTED_COMMANDS=() EXPECTED_FILTERS=() EXPECTED_STATUSES=() KNOWN=() BACKGROUND=()

# known NAME VALUE...: filters can use $NAME. A value that is JSON is passed as JSON.
known() {
    while (($#)); do
        if [[ $2 =~ ^([0-9]+|true|false|\[.*\])$ ]]; then
            KNOWN+=(--argjson "$1" "$2")
        else
            KNOWN+=(--arg "$1" "$2")
        fi
        shift 2
    done
}

# Sets RESULT to the name of the command's files, and WORDS to its words.
add_expectation() {
    RESULT=$BATS_TEST_TMPDIR/${#EXPECTED_COMMANDS[@]}
    read -ra WORDS <<<"$1"
    EXPECTED_COMMANDS+=("$1") EXPECTED_FILTERS+=("$2") EXPECTED_STATUSES+=("${3:-0}")
}

# expect_text COMMAND FILTER [STATUS]: the filter gets stdout as one string, and stderr as $stderr.
expect_text() {
    local - status=0 && set +T
    add_expectation "$@"
    timeout --kill-after 5 $((RIG_PATIENCE * 2)) "${WRAPPER[@]}" "$CGDBG" "$TARGET" "${WORDS[@]}" \
        </dev/null >"$RESULT.out" 2>"$RESULT.err" || status=$?
    echo "$status" >"$RESULT.status"
}

# expect COMMAND FILTER [STATUS]: adds --json. The filter gets the document.
expect() {
    expect_text "$1 --json" "fromjson | $2" "${3:-}"
}

# expect_stream COMMAND FILTER: adds --json, and leaves it running until `verify`. The filter gets
# an array with an element for each line.
expect_stream() {
    local - && set +T
    add_expectation "$1 --json" "split(\"\\n\")[:-1] | map(fromjson) | $2"
    BACKGROUND+=("$RESULT")
    start_background "$RESULT" "$TARGET" "${WORDS[@]}" --json
}

verify() {
    local - && set +T
    local i file program='def near($value; $margin): (. - $value | fabs) <= $margin; empty'
    local inputs=() verdicts faults=()
    stop_background "${BACKGROUND[@]}"
    for i in "${!EXPECTED_COMMANDS[@]}"; do
        inputs+=(--rawfile "out$i" "$BATS_TEST_TMPDIR/$i.out" --rawfile "err$i" "$BATS_TEST_TMPDIR/$i.err")
        program+=", (try [\$err$i as \$stderr | \$out$i | ${EXPECTED_FILTERS[i]}] catch {error: .})"
    done
    jq -nc "${KNOWN[@]}" "${inputs[@]}" "$program" >"$BATS_TEST_TMPDIR/verdicts" || return
    mapfile -t verdicts <"$BATS_TEST_TMPDIR/verdicts"
    for i in "${!EXPECTED_COMMANDS[@]}"; do
        file=$BATS_TEST_TMPDIR/$i
        [[ ${verdicts[i]} =~ ^\[true(,true)*\]$ && $(<"$file.status") == "${EXPECTED_STATUSES[i]}" ]] && continue
        faults+=("WRONG: ${EXPECTED_COMMANDS[i]}"
            "  status: $(<"$file.status"), expected ${EXPECTED_STATUSES[i]}"
            "  filter: ${EXPECTED_FILTERS[i]}" "  gave: ${verdicts[i]}"
            "  stdout: $(head -c 2000 "$file.out")" "  stderr: $(head -c 2000 "$file.err")")
    done
    ((${#faults[@]} == 0)) || fail "$(printf '%s\n' "${faults[@]}" "known: ${KNOWN[*]}")"
}
