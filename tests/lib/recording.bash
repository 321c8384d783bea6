# Running the recorder. It sees the containers of other tests too, so assert only on your own.
# shellcheck disable=SC2154 # bats' `run` sets output, and lib/tracing.bash sets tracer

load lib/tracing

# start_recorder [OPTION...]: samples each 0.25 s, into the directory that it exports as
# CGDBG_RECORDING. Returns once the first round is written, with its PID in $recorder.
start_recorder() {
    export CGDBG_RECORDING=${RECORDING_DIR:-$BATS_TEST_TMPDIR/recording}
    start_tracer record -d 250ms "$@"
    recorder=$tracer
    if process_gone "$recorder"; then
        fail "the recorder has ended: $(<"$BATS_TEST_TMPDIR/err.$recorder")"
        return
    fi
    wait_for_rounds 1
}

stop_recorder() {
    stop_tracer "$recorder"
}

# The time of the last round, in RFC 3339 with microseconds; nothing if that is long ago.
last_round() {
    "$CGDBG" top --at 0 --json 2>/dev/null | jq -r .recorded_at
}

# Sets $moment to that round. Asking again could give nothing, if the recorder is short of CPU.
has_round_after() {
    local last
    last=$(last_round)
    [[ $last > $1 ]] && moment=$last
}

# wait_for_rounds N: until that many rounds have begun after this call. Sets $moment to the last
# one's time, for --at.
wait_for_rounds() {
    local round
    moment=$(date -u +%FT%T.%6NZ)
    for ((round = 0; round < $1; round++)); do
        wait_until has_round_after "$moment" || return
    done
}

is_recorded() {
    "$CGDBG" "$1" list --at 0 --json 2>/dev/null | jq -en 'input | .[0].state != "exited"' &>/dev/null
}

# wait_for_window CONTAINER: until it has a whole window that began after this call; sets $moment.
wait_for_window() {
    wait_until is_recorded "$1" || return
    wait_for_rounds 3
}

# has_events N CONTAINER KIND [TEXT]: whether at least that many were recorded.
has_events() {
    # shellcheck disable=SC2016 # jq's variables
    "$CGDBG" "$2" timeline --json 2>/dev/null | jq -en --arg kind "$3" --arg text "${4:-}" --argjson least "$1" \
        '[input.events[] | select(.kind == $kind and (.summary | contains($text)))] | length >= $least' &>/dev/null
}

has_event() {
    has_events 1 "$@"
}

has_death_bundle() {
    compgen -G "$CGDBG_RECORDING/death-*-$1-*.json" >/dev/null
}
