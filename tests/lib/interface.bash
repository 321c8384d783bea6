# Observes cgdbg's interface from outside, as lines of text. tests/interface.bats compares them with
# the files in tests/fixtures/interface/, and scripts/record-interface adds them to those files.
#
# For each KIND of file, observe_KIND prints the lines that are true of $CGDBG and $PLUGIN. Where
# they cannot be listed, it tries the candidates on its stdin. This file works without bats.
# shellcheck disable=SC2016,SC2153 # eval expands the tables' variables, which the rig sets

# shellcheck source=tests/lib/applets.bash
source "$REPO/tests/lib/applets.bash"
# shellcheck source=tests/lib/network.bash
source "$REPO/tests/lib/network.bash"

INTERFACE=$REPO/tests/fixtures/interface
: "${PLUGIN:=$REPO/scripts/kubernetes/kubectl-cgdbg}"

# Starts the containers, and exports SCRATCH, in which every command runs.
interface_begin() {
    SCRATCH=$RIG_DIR/$(unique_name interface)
    export SCRATCH
    mkdir -p "$SCRATCH/1" "$SCRATCH/bin"
    # The plugin must not reach a cluster.
    ln -s /bin/false "$SCRATCH/bin/kubectl"
    start_idle_container && network_furnish "$API" || return
    [[ -z $DISK_NUMBER ]] || limit_all_io "$API" "$DISK_NUMBER" || return
    cgroup_create POD --cpus 1 --memory 256M --pids 100
    runc_start RICH --parent "$POD" --cap NET_RAW --cap NET_ADMIN --bind "$DISK:/disk" -- \
        tcp-pairs 127.0.0.1 80 + udp-pair 127.0.0.1 81 + unix-sockets @rich + raw-sockets + \
        tcp-silent 82 + hold-deleted /deleted 1 + stick + nap || return
    network_join "$API" "$RICH" || return
    runc_start STOPPED -- idle && container_kill "$STOPPED"
}

# limit_all_io CONTAINER DISK: limits that are too high to matter.
limit_all_io() {
    local file
    if [[ $(cgroup_layout) == v2 ]]; then
        echo "$2 rbps=1000000000 riops=1000000 wiops=1000000" >"$(cgroup_dir "$1" io)/io.max"
        return
    fi
    for file in "$(cgroup_dir "$1" blkio)"/blkio.throttle.*_device; do
        echo "$2 1000000000" >"$file" || return
    done
}

cgdbg() {
    timeout --kill-after 5 "$RIG_PATIENCE" "$CGDBG" "$@"
}

kubectl-cgdbg() {
    PATH=$SCRATCH/bin:$PATH "$PLUGIN" "$@"
}

# observe KIND: sorted, and without bats' slow tracing.
observe() (
    set +eET +o pipefail
    trap - DEBUG ERR
    cd "$SCRATCH" && "observe_$1" | LC_ALL=C sort -u
)

# missing KIND: prints the recorded lines that are no longer true.
missing() {
    local observed
    observed=$(observe "$1" <"$INTERFACE/$1")
    grep -vxFf <(echo "$observed") "$INTERFACE/$1" | grep -vEf <(absent_on_this_machine) || true
}

# Prints patterns for the recorded lines that need something which this machine lacks.
absent_on_this_machine() {
    local layout
    layout=$(cgroup_layout)
    [[ $layout == v2 ]] || echo '^cgdbg_memory_(slab_bytes|sock_bytes|high_events_total)( |$)'
    [[ $layout == v2 ]] || echo '^limits \.cpu_weight$'
    [[ $layout != v2 ]] || echo '^limits \.cpu_shares$'
    [[ -e /proc/sys/net/netfilter/nf_conntrack_count ]] || echo '^nstat \.conntrack\.'
    ! kernel_is_before 6.1 ||
        echo '^ip-link-details .*\.(allmulti|gro_max_size|tso_max_segs|tso_max_size|locked)$'
    [[ -n $DISK_NUMBER ]] || echo '^(cgdbg_io_|io |biolatency )|^(bundle|limits|neighbors(-all)?) .*\.io(\.devices)?\[\]'
    grep -sq some "$(cgroup_dir "$API" unified)/cpu.pressure" || echo '^(cgdbg_pressure_|psi )'
    [[ -d /sys/bus/event_source/devices/kprobe ]] && ! kernel_is_before 5.18 || echo '^biolatency \.held\.'
}

# NAME, for an applet or an alias.
observe_applets() {
    local name
    while read -r name; do
        parses "$name" && echo "$name"
    done
}

# parses APPLET|cgdbg|kubectl-cgdbg WORD...: whether it accepts the words. --help keeps it from running.
parses() {
    case $1 in
    cgdbg) "$CGDBG" --help "${@:2}" ;;
    kubectl-cgdbg) kubectl-cgdbg "${@:2}" --help ;;
    *) "$CGDBG" -t unused "$1" --help "${@:2}" ;;
    esac </dev/null &>/dev/null
}

# "APPLET FLAG" if the flag is accepted alone, or "APPLET FLAG VALUE" if it needs a value.
observe_flags() {
    local applet flag
    while read -r applet flag _; do
        if parses "$applet" "$flag"; then
            echo "$applet $flag"
        elif parses "$applet" "$flag" 1; then
            echo "$applet $flag VALUE"
        fi
    done
}

# An applet with arguments that succeed on $API: columns, sort keys, events and other fixed words.
observe_words() {
    local words
    while read -ra words; do
        cgdbg "$API" "${words[@]}" </dev/null &>/dev/null && echo "${words[*]}"
    done
}

# "STATUS COMMAND", for a shell command.
observe_statuses() {
    local command
    while read -r _ command; do
        (eval "$command") </dev/null &>/dev/null
        echo "$? $command"
    done
}

# "why CODE" and "check CODE".
observe_rules() {
    cgdbg "$API" why 0.1 --json | jq -r '"why " + (.checked[], .unchecked[].code)'
    runc_start THROTTLED --cpus 0.05 -- spin && wait_until has_been_throttled "$THROTTLED" 2
    { cgdbg "$API" check --json; cgdbg "$THROTTLED" check --min-periods 1 --throttle 0.1 --json; } |
        jq -r '"check " + .containers[].findings[].code'
    container_kill "$THROTTLED"
}

# "SERIES", "SERIES TYPE" and "SERIES label=NAME".
observe_metrics() {
    { cgdbg "$API" metrics; cgdbg "$RICH" metrics; } 2>/dev/null | awk '
        $2 == "TYPE" { print $3, $4 }
        /^[a-z]/ {
            count = split($1, part, /[{,]/)
            print part[1]
            for (i = 2; i <= count; i++)
                print part[1], "label=" substr(part[i], 1, index(part[i], "=") - 1)
        }'
}

# "LABEL PATH", for each key in the JSON of the commands with that label.
observe_json() {
    local label command file count=0 streams=()
    mkdir -p json && start_busy_container || return
    # A bundle to compare with, from before the events.
    cgdbg "$BUSY" bundle -o before.json 0.1 &>/dev/null
    while read -r label command; do
        file=json/$label.$((count += 1))
        if [[ $command == *' &' ]]; then
            eval "start_background $file --json ${command% &}"
            streams+=("$file")
        elif [[ $label == -- ]]; then
            eval "$command"
            stop_background "${streams[@]}"
            streams=()
        else
            eval "cgdbg --json $command" </dev/null >"$file.out" 2>"$file.err"
        fi
    done < <(grep '^[a-z-]' "$INTERFACE/json.commands")
    # One call of jq, and a line that is not JSON loses only its own keys.
    grep -a '' json/*.out | jq -Rr 'index(":") as $colon | (.[5:$colon] | split(".")[0]) as $name
        | .[$colon + 1:] | fromjson? | [paths | select(.[-1] | strings) | map(strings // 0)] | unique[]
        | $name + " " + (map(if . == 0 then "[]" else "." + . end) | add | if .[:1] == "[" then "." + . else . end)'
}
