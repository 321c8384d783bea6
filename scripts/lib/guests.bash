# The guest stage of scripts/test: one boot for each kind of guest, which runs the tests tagged
# `guest-KIND`.

# The busiest first, so that the others run beside it. A bats tag cannot hold a dot.
# shellcheck disable=SC2034 # read by scripts/test
GUEST_KINDS=(v2 v1 cluster systemd 6-12 hybrid)
GUEST_TIMEOUT_SECONDS=2400

# guest_options KIND: prints the options of scripts/vm, or fails if there is no such kind.
guest_options() {
    case $1 in
    v2 | v1 | hybrid) echo --cgroup "$1" ;;
    cluster) echo --cgroup v2 ;;
    6-12) echo --kernel 6.12 ;;
    systemd) echo --init systemd ;;
    *) return 1 ;;
    esac
}

# guest_tests KIND: prints the arguments of bats for that guest, one a line, or nothing if it has
# no tests. Files that were named along with --guest run whatever their tags.
# shellcheck disable=SC2154 # scripts/test sets guest, named_files, files and filter
guest_tests() {
    local chosen=("${files[@]}") options=("${filter[@]}")
    if [[ -z $guest || -z $named_files ]]; then
        mapfile -t chosen < <(grep -lE "^# bats (file|test)_tags=(.*[ ,])?guest-$1([ ,]|\$)" "${files[@]}")
        options+=(--filter-tags "guest-$1")
    fi
    # A file that bats cannot count goes on, to fail where it is reported.
    if ((${#chosen[@]})) && [[ $(bats --count "${options[@]}" "${chosen[@]}" 2>&1) != 0 ]]; then
        printf '%s\n' "${options[@]}" "${chosen[@]}"
    fi
}

start_guest() {
    local kind=${1#guest-} options tests
    read -ra options < <(guest_options "$kind")
    mapfile -t tests <"$RIG_DIR/$1.tests"
    spawn BATS_JOB scripts/vm "${options[@]}" --timeout $GUEST_TIMEOUT_SECONDS \
        env CGDBG="$CGDBG" bats --tap "${tests[@]}"
}

# run_guest_tests KIND...: a guest emulates all its CPUs on one thread, so each gets a core.
run_guest_tests() {
    local kind labels=()
    for kind; do
        guest_tests "$kind" >"$RIG_DIR/guest-$kind.tests"
        [[ ! -s $RIG_DIR/guest-$kind.tests ]] || labels+=("guest-$kind")
    done
    ((${#labels[@]})) || return 0
    stage 'guest images' scripts/guest/prepare all || return 0
    run_jobs "$(nproc)" start_guest "${labels[@]}"
}
