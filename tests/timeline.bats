# `timeline`, and `report` on a recording. tests/unit/test_charts.c has the drawing's edge cases.
# Set CGDBG_SCREENSHOTS to a directory to see the pages.
# covers: timeline report
# bats file_tags=long,alone
# shellcheck disable=SC2154 # lib/recording.bash sets moment

load lib/rig
load lib/browser
load lib/page
load lib/recording

# One recording for all tests. CRASHED is throttled, crashes and is removed.
# CALM is throttled only until its busy process is killed. In the middle, the recorder is stopped.
setup_file() {
    local BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR
    export SINCE UNTIL
    start_recorder
    SINCE=$moment
    wait_for_rounds 2
    till_start CRASHED --cpus 0.1 --memory 64m
    docker_start CALM --network none --cpus 0.1 --cpu-shares 65536 -- \
        alloc 16 + say $'open for business\n' + fork 1 comm spinner , spin
    wait_for_window "$CALM"
    wait_for_rounds 3
    "$CGDBG" "$CALM" kill -KILL "$("$CGDBG" "$CALM" ps --json | jq '.[] | select(.comm == "spinner").pid')"
    stop_recorder
    wait_until has_no_recent_round
    start_recorder
    wait_for_window "$CRASHED"
    container_signal "$CRASHED" USR1
    wait_until has_death_bundle "$CRASHED"
    wait_until has_event "$CRASHED" exit
    rig_docker rm --force "$CRASHED" >/dev/null
    wait_for_rounds 4
    UNTIL=$moment
    browser_start
}

has_no_recent_round() {
    [[ -z $(last_round) ]]
}

run_timeline() {
    run_cgdbg "$@" --since "$SINCE" --until "$UNTIL"
    assert_success
}

# row_of TITLE: the lowest row of that chart, without its scale.
row_of() {
    awk -F '|' -v title="$1:" 'index($0, title) == 1 { found = 1; next } found && NF < 2 { exit } found { row = $2 } END { print row }' <<<"$output"
}

widest_line() {
    LC_ALL=C.UTF-8 wc -L <<<"$1"
}

@test "timeline --json has the samples and the events of a container that is gone" {
    run_timeline "$CRASHED" timeline --json
    assert_json_equal .name "$CRASHED"
    assert_json '[.samples[] | select(.throttled_pct > 0 and .cpu_pct > 0 and .quota_cores == 0.1)] | length > 0'
    assert_json '[.samples[].limit_bytes] | index(64 * 1024 * 1024) != null'
    assert_json '[.samples[].pids] | index(4) != null'
    assert_json '[.events[].kind] | . - ["gap"] == ["start", "exit"] and index("gap") != null'
    assert_json '.events[] | select(.kind == "exit") | .exit_status == 1 and (.bundle | startswith("death-"))'
    assert_json '[.samples[] | select(.window_usec == null) | .cpu_pct] | unique == [null]'
}

@test "a gap, a time when it did not run, and zero each have their own character" {
    LC_ALL=C run_timeline "$CRASHED" timeline --width 200
    assert_line --regexp '^CPU: peak [0-9.]+% at .*, quota 10%'
    assert_line --regexp '^Memory: peak [0-9.]+MiB at .*, limit 64MiB'
    assert_regex "$(row_of Memory)" '^[x/]+.*[.:+#].*//.*[.:+#].*x'
    assert_regex "$(row_of 'Network sent')" '^[x/?_]+$'
    assert_regex "$(row_of 'Network sent')" '_.*//.*_'
    assert_line --regexp '^ +events .*X'
    assert_line --regexp '^_ zero .*x not running .*/ not recorded$'
    assert_line --regexp '  X  exited with status 1'
    assert_equal "$(widest_line "$output")" 200
}

@test "timeline fits 80 columns without colour in a pipe, and fills a terminal" {
    LC_ALL=C.UTF-8 TZ=IST-5:30 run_timeline timeline "$CALM"
    assert_line --index 0 --regexp "^$CALM, $(TZ=IST-5:30 date -d "$SINCE" '+%F %T') to .* UTC\+05:30$"
    assert_output --partial █
    refute_output --partial $'\e'
    assert_equal "$(widest_line "$(sed '/^Each column/q' <<<"$output")")" 80

    term_start bash --norc
    term_resize 132 70
    term_enter "clear; CGDBG_RECORDING=$CGDBG_RECORDING $CGDBG $CALM timeline -A --since $SINCE --until $UNTIL"
    term_wait 'Each column'
    assert_equal "$(widest_line "$(term_screen | grep -E '^ +[-+]+$')")" 132
}

@test "with no target, timeline and report show the host and every container's events" {
    run_timeline timeline
    assert_line --index 0 --partial 'The host, '
    assert_line --regexp '^CPU: peak [0-9.]+% at '
    refute_line --partial Throttled
    assert_line --regexp "  S  $CALM +started"
    assert_line --regexp "  X  $CRASHED +exited with status 1"
    open_report report --since "$SINCE" --until "$UNTIL"
    page_screenshot host
    assert_shows '#events [data-kind=exit]' "${CRASHED}exited with status 1"
    assert_page_is_inert
}

@test "timeline refuses a span or a name that was not recorded" {
    run_cgdbg "$CALM" timeline --since 2001-01-01 --until 2001-01-02
    assert_error 4 "$(date -d "$SINCE" +%Y-)"
    run_cgdbg "$CALM" timeline --since 1m --until 2m
    assert_error 2 'not before the end'
    run_cgdbg "$CALM" timeline --since yesterday
    assert_error 2 --since
    run_cgdbg "$CALM-other" timeline
    assert_error 3 "$CALM-other"
    run_cgdbg timeline --dir "$BATS_TEST_TMPDIR/absent"
    assert_error 4 absent
}

@test "the report on a removed container has its death, its worst moment and what was not recorded" {
    open_report "$CRASHED" report --since "$SINCE" --until "$UNTIL"
    page_screenshot removed
    assert_shows '[data-code=exit_cause]' "$HOSTILE has no price"
    assert_shows '[data-code=cpu_throttled]' 'hrottled'
    assert_shows '#events [data-kind=exit]' 'exited with status 1'
    assert_shows '#events [data-kind=gap]' 'nothing was recorded'
    assert_equal "$(browser_eval '["gap", "stopped"].every(state => document.querySelector(".plot .is-" + state))')" true
    assert_shows '#processes' python3
    assert_shows '#log pre' 'Traceback'
    assert_shows '#stacks' 'not recorded'
    assert_shows '#flame-graph' 'not recorded'
    assert_page_is_inert
    run grep -c hunter2 "$PAGE"
    assert_output 0

    open_report "$CRASHED" report --since "$SINCE" --no-logs
    run grep -cE 'has no price|Traceback' "$PAGE"
    assert_output 0
    open_report "$CRASHED" report
    assert_shows '#log pre' 'Traceback'
    assert_shows figcaption 'limit 64MiB'
}

@test "a span that ends quietly leads with its trouble, and says when that began" {
    open_report "$CALM" report --since "$SINCE" --until "$UNTIL"
    use_scheme dark
    defer use_scheme light
    page_screenshot calm-dark
    assert_shows '#findings h3' 'when it was throttled most'
    assert_shows '[data-code=cpu_throttled] dt' Began
    assert_shows '[data-code=cpu_throttled] dd' started
    assert_shows '#log pre' 'open for business'
    local peak
    peak=$("$CGDBG" "$CALM" timeline --json | jq -r '.samples | max_by(.throttled_pct).time')
    run_cgdbg "$CALM" why --at "$peak" --markdown
    assert_line --regexp '^- \*\*Began:\*\* 20'
}

@test "a live report takes its charts and events from the recording" {
    open_report "$CALM" report --no-trace 0.2
    assert_shows '#charts' 'as recorded'
    assert_shows figcaption 'quota 10%'
    assert_shows '#events [data-kind=start]' started
    assert_shows '#processes td' 'alloc 16'
}
