# The recorder's rows of scripts/bench.
# shellcheck disable=SC2153,SC2154 # spawn and runc_start set the variables

start_bench_recorder() {
    export CGDBG_RECORDING=$1
    spawn RECORDER "$CGDBG" record 2>"$RIG_DIR/recorder"
    wait_until grep -q 'Ctrl-C ends it' "$RIG_DIR/recorder"
}

# With its threads, and the workers that it has reaped.
recorder_ticks() {
    awk '{ print $14 + $15 + $16 + $17 }' "/proc/$RECORDER/stat"
}

recorder_mib() {
    awk -v key="$1:" '$1 == key { printf "%.1f", $2 / 1024 }' "/proc/$RECORDER/status"
}

recorder_descriptors() {
    find "/proc/$RECORDER/fd" -mindepth 1 | wc -l
}

recorded_bytes() {
    cat "$CGDBG_RECORDING"/samples-* | wc -c
}

# Each has an id of 64 digits in its cgroup's path and all three limits, as under an engine.
start_recorded_container() {
    runc_start "$1" --name "$(head -c 32 /dev/urandom | sha256sum | cut -c1-64)" --cpus "$2" --memory 256M \
        --pids 100 -- "${@:3}"
}

bench_recorder() {
    local number ticks bytes seconds=${BENCH_SECONDS:-300}
    make -s -C "$REPO" build/stretch
    disk_dir DISK
    for ((number = 0; number < 180; number++)); do start_recorded_container IDLE 0.5 fork 2; done
    for ((number = 0; number < 20; number++)); do
        start_recorded_container BUSY 0.02 fork 3 burst 2 30 + grow-memory 1 20000 + grow-file /log 1 5000 + swamp
    done
    start_bench_recorder "$DISK/short"
    sleep 12
    ticks=$(recorder_ticks) bytes=$(recorded_bytes)
    sleep "$seconds"
    row "200 containers, of which 20 are busy" \
        "$(jq -n "($(recorder_ticks) - $ticks) / $seconds * 100 | round / 100")% of a core" \
        "$(recorder_mib VmRSS) MiB, $(recorder_mib VmHWM) at the peak" \
        "$((($(recorded_bytes) - bytes) * 86400 / seconds / 1000000)) MB a day"
    kill "$RECORDER"
    "$REPO/build/stretch" "$DISK/short" "$DISK/week" 7
    export CGDBG_RECORDING=$DISK/week
    cost "\`why --at\`, idle" "$IDLE" why --at 3d
    cost "\`why --at\`, throttled all week" "$BUSY" why --at 3d
    cost "\`why --at\`, all 200" why --at 3d
    cost "\`top --at\`" top --at 3d
    cost "a day's \`timeline\`" "$BUSY" timeline --since 4d --until 3d
}

# Each fails, so that bundles are saved too.
bench_starts() {
    local number
    runc_start FIRST --no-wait -- sleep 30 + exit 1
    wait_until process_gone "$(container_pid "$FIRST")"
    rig_runc delete "$FIRST"
    disk_dir DISK
    start_bench_recorder "$DISK/starts"
    for ((number = 1; number <= ${BENCH_STARTS:-10000}; number++)); do
        rig_runc run --bundle "$(dirname "$(container_rootfs "$FIRST")")" "job-$number" &>/dev/null </dev/null || true
        ((number % (${BENCH_STARTS:-10000} / 10))) || row "after $number starts" "$(recorder_mib VmRSS) MiB" \
            "$(recorder_descriptors) descriptors"
    done
    row "exits that were recorded" \
        "$("$CGDBG" timeline --since 1d --json | jq '[.events[] | select(.kind == "exit")] | length')"
}
