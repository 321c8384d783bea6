# Runs the steps of scripts/test side by side, and reports each as it ends.

# shellcheck disable=SC2034 # for the other parts of scripts/test
MAKE=(make -s "-j$(nproc)" WERROR=1)

# By process id.
declare -A job_label=() job_began=() job_log=() job_report=() job_has_slot=()

# stage LABEL COMMAND...: a step that is no test, and that later steps wait for.
stage() {
    local began=$SECONDS status=0
    "${@:2}" &>"$RIG_DIR/stage.log" || status=$?
    tally_stage "$1" "$RIG_DIR/stage.log" "$status" $((SECONDS - began))
    return "$status"
}

# start_job tally_tap|tally_stage LABEL COMMAND...: sets JOB to its process id.
start_job() {
    local log
    log=$(mktemp "$RIG_DIR/XXXXXX.log")
    TMPDIR=$RIG_DIR spawn JOB "${@:3}" </dev/null &>"$log"
    job_report[$JOB]=$1 job_label[$JOB]=$2 job_began[$JOB]=$SECONDS job_log[$JOB]=$log
}

# start_in_background tally_tap|tally_stage LABEL COMMAND...: for lint and builds. They use the CPU
# time that the tests on containers leave while they wait.
start_in_background() {
    # Each job is a session, and with autogroup the kernel weighs sessions equally whatever their nice value.
    # shellcheck disable=SC2016 # the inner shell expands it
    start_job "$1" "$2" nice -n 19 sh -c '{ echo 19 >/proc/self/autogroup; } 2>/dev/null; exec "$@"' - "${@:3}"
}

# start_in_slot SLOTS LABEL COMMAND...: waits until fewer than SLOTS such jobs run. It prints TAP.
start_in_slot() {
    while ((${#job_has_slot[@]} >= $1)); do report_ended_jobs; done
    start_job tally_tap "${@:2}"
    job_has_slot[$JOB]=1
}

wait_for_jobs() {
    while ((${#job_label[@]})); do report_ended_jobs; done
}

report_ended_jobs() {
    local pid status
    sleep 0.2
    for pid in "${!job_label[@]}"; do
        [[ ! -e /proc/$pid ]] || continue
        status=0
        wait "$pid" || status=$?
        "${job_report[$pid]}" "${job_label[$pid]}" "${job_log[$pid]}" "$status" $((SECONDS - ${job_began[$pid]}))
        unset "job_label[$pid]" "job_has_slot[$pid]"
    done
}
