# The tests that run on this machine's own kernel.

# Tests spend much of their time waiting, so there is one more file than there are cores.
JOBS=${CGDBG_TEST_JOBS:-$(($(nproc) < 4 ? $(nproc) + 1 : 4))}
FILE_TIMEOUT_SECONDS=900

# start_test_file SLOTS TAG_FILTER FILE
# shellcheck disable=SC2154 # scripts/test sets filter
start_test_file() {
    start_in_slot "$1" "$3" timeout "$FILE_TIMEOUT_SECONDS" bats --tap --filter-tags "$2" "${filter[@]}" "$3"
}

# run_native_tests TAG_FILTER FILE...
#
# Files tagged `alone` measure CPU time, so they get the machine to themselves, once the jobs in the
# background have ended too. Those tagged `sanitized` do as well, and run under ASan and UBSan.
run_native_tests() {
    local tags=$1 file shared=() alone=() sanitized=() sanitized_binary=$CGDBG
    for file in "${@:2}"; do
        if [[ $tags == *,long && -z $(tagged long "$file") ]]; then
            continue
        elif [[ -n $(tagged sanitized "$file") ]]; then
            [[ $tags == *'!long' ]] || sanitized+=("$file")
        elif [[ -n $(tagged alone "$file") ]]; then
            alone+=("$file")
        else
            shared+=("$file")
        fi
    done
    if ((${#sanitized[@]})) && [[ $CGDBG == "$REPO/build/cgdbg" ]]; then
        sanitized_binary=$REPO/build/sanitize/cgdbg
    fi

    for file in "${shared[@]}"; do start_test_file "$JOBS" "$tags" "$file"; done
    wait_for_jobs
    for file in "${alone[@]}"; do start_test_file 1 "$tags" "$file"; done
    wait_for_jobs
    [[ $sanitized_binary == "$CGDBG" ]] || stage sanitize "${MAKE[@]}" sanitize || return 0
    for file in "${sanitized[@]}"; do CGDBG=$sanitized_binary start_test_file 1 "$tags" "$file"; done
    wait_for_jobs
}
