# The guest stage of scripts/test: one boot for each kind of guest, which runs the tests tagged
# `guest-KIND`.

# The busiest first, so that the others run beside it. A bats tag cannot hold a dot.
# shellcheck disable=SC2034 # read by scripts/test
GUEST_KINDS=(v2 v1 cluster debian-13 systemd arm64 5-10 6-12 hybrid)
GUEST_TIMEOUT_SECONDS=1800

# guest_options KIND: prints the options of scripts/vm.
guest_options() {
    case $1 in
    v2 | v1 | hybrid) echo --cgroup "$1" ;;
    cluster) echo --cgroup v2 ;;
    5-10 | 6-12) echo --kernel "${1/-/.}" ;;
    systemd) echo --init systemd ;;
    arm64) echo --arch arm64 ;;
    debian-13) echo --debian 13 --init systemd ;;
    esac
}

# guest_tests KIND: prints the arguments of bats for that guest, one a line, or nothing if it has
# no tests. Files that were named along with --guest run whatever their tags.
# shellcheck disable=SC2154 # scripts/test sets guest, named_files, files and filter
guest_tests() {
    local chosen=("${files[@]}") options=("${filter[@]}")
    if [[ -z $guest || -z $named_files ]]; then
        mapfile -t chosen < <(tagged "guest-$1" "${files[@]}")
        options+=(--filter-tags "guest-$1")
    fi
    # A file that bats cannot count goes on, to fail where it is reported.
    if ((${#chosen[@]})) && [[ ${#filter[@]} == 0 || $(bats --count "${options[@]}" "${chosen[@]}" 2>&1) != 0 ]]; then
        printf '%s\n' "${options[@]}" "${chosen[@]}"
    fi
}

# prepare_guests KIND...: sets `guests` to those that have tests, and starts to fetch and build what
# they need. A guest has no network, and is too slow to compile.
prepare_guests() {
    local kind options
    guests=()
    for kind; do
        guest_tests "$kind" >"$RIG_DIR/guest-$kind.tests"
        [[ ! -s $RIG_DIR/guest-$kind.tests ]] || guests+=("$kind")
    done
    ((${#guests[@]})) || return 0
    stage 'static file and image' "${MAKE[@]}" static image || guests=()
    for kind in "${guests[@]}"; do
        read -ra options < <(guest_options "$kind")
        start_in_background tally_stage "image of guest-$kind" scripts/vm "${options[@]}" --prepare
        if [[ $kind == @(arm64|debian-13) ]]; then
            start_in_background tally_stage "build for $kind" scripts/guest/build "$kind" "-j$(nproc)" programs
        fi
        if [[ $kind == @(arm64|5-10) ]]; then
            start_in_background tally_stage "programs for guest-$kind" scripts/guest/programs "${kind/5-10/amd64}"
        fi
    done
    if [[ " ${guests[*]} " == *" "@(cluster|systemd|debian-13)" "* ]]; then
        start_in_background tally_stage Kubernetes scripts/guest/prepare kubernetes
    fi
}

# A guest emulates all its CPUs on one thread, so each gets a core.
run_guest_tests() {
    local kind options tests
    wait_for_jobs
    for kind in "${guests[@]}"; do
        read -ra options < <(guest_options "$kind")
        mapfile -t tests <"$RIG_DIR/guest-$kind.tests"
        # These two test their own builds.
        [[ $kind == @(arm64|debian-13) ]] || options+=(env CGDBG="$CGDBG")
        start_in_slot "$(nproc)" "guest-$kind" scripts/vm --timeout $GUEST_TIMEOUT_SECONDS \
            "${options[@]}" bats --tap "${tests[@]}"
    done
    wait_for_jobs
}
