#!/usr/bin/env bats
# covers: top

load lib/rig

setup_file() {
    runc_start BUSY --cpus 0.1 --memory 64M -- alloc 16 + fork 1 comm worker , threads 2 , spin
}

thread_ids() {
    local pid
    for pid in $(container_pids "$BUSY"); do
        ls "/proc/$pid/task"
    done
}

selection() {
    term_tmux capture-pane -e -p | sed -n -E '/\x1b\[([0-9]+;)*7m/ s/\x1b\[[0-9;]*m//gp'
}

selection_has() {
    selection | grep -Eq -- "$1"
}

# filter_by TEXT ROWS
filter_by() {
    term_enter "/$1"
    term_wait "of $2 with '$1'"
}

@test "on a terminal, top sorts by key, survives a resize and restores the terminal" {
    # shellcheck disable=SC2016 # the inner shell expands them
    term_start bash -c 'before=$(stty -g); "$0" "$1" top; [[ $(stty -g) == "$before" ]]' "$CGDBG" "$BUSY"
    term_wait "by cpu"
    term_keys m
    term_wait "by mem"
    term_resize 60 10
    term_wait "^$BUSY"
    term_keys q
    term_wait_exit 0
    run term_screen
    refute_output --partial "by mem"
}

@test "top restores the terminal when a signal ends it" {
    # shellcheck disable=SC2016 # the inner shell expands them
    term_start bash -c 'before=$(stty -g); sh -c "echo \$\$ >~/pid; exec \"$0\" top"
        [[ $(stty -g) == "$before" ]]' "$CGDBG"
    term_wait "by cpu"
    kill -TERM "$(<"$BATS_TEST_TMPDIR/pid")"
    term_wait_exit 0
}

@test "top -H gives each thread the CPU time that the kernel counted" {
    run_cgdbg "$BUSY" top -H -n 2 -d 1 --json
    assert_success
    output=$(tail -n 1 <<<"$output")
    assert_same "$(json '.threads[].host_tid' | sort -n)" "$(thread_ids | sort -n)"
    # One thread spins under a quota of a tenth of a CPU.
    assert_json '.threads | (.[0] | .cpu_pct > 0, .cpu_pct < 25, .wait_pct > 50, .tid != .pid), (.[1:][] | .cpu_pct == 0)'
    assert_json '.containers[0] | (.working_set_of_limit_pct - .working_set_bytes / 671088.64 | fabs) < 0.1'
    run_cgdbg top -H
    assert_error 2 '-H needs a container'
    run_cgdbg top --order cpu2
    assert_error 2 "not 'cpu2'"
}

@test "Enter opens a container's processes and then their threads, and Esc goes back" {
    term_start "$CGDBG" top
    term_wait 'by cpu'
    filter_by "${BUSY^^}" 1
    term_keys Enter
    term_wait 'row 1 of 2'
    term_wait 'THREADS +COMMAND'
    term_keys p Home Enter
    term_wait 'The threads of PID [0-9]+ \(worker\)'
    term_wait 'row 1 of 4'
    term_keys End
    term_wait 'row 4 of 4'
    term_keys Escape
    term_wait 'THREADS +COMMAND'
    term_keys Down
    wait_until selection_has '^ +1 +S'
    term_keys H
    term_wait 'row 1 of 5'
    term_keys Escape Escape
    term_wait "of 1 with '${BUSY^^}'"
    term_keys '?'
    term_wait '^w +why: '
    term_keys x q
    term_wait_exit 0
}

@test "the selection follows its container, and one that exits leads back to the list" {
    local prefix
    prefix=$(unique_name pair)
    runc_start SMALL --name "$prefix-a" -- idle
    runc_start LARGE --name "$prefix-b" -- alloc 32
    term_start "$CGDBG" top -d 0.2 --order name
    term_wait 'by name'
    filter_by "$prefix" 2
    term_keys Down
    term_wait 'row 2 of 2'
    term_keys m
    term_wait 'by mem; row 1 of 2'
    wait_until selection_has "^$LARGE "
    term_keys Enter
    term_wait 'THREADS +COMMAND'
    container_kill "$LARGE"
    term_wait "^$LARGE .*exited"
    wait_until selection_has "^$SMALL "
}

@test "one key each runs why, logs, stack and profile on the selection" {
    docker_start API --cpus 0.1 -- spin
    term_start "$CGDBG" top
    term_resize 120 200
    term_wait 'by cpu'
    filter_by "$API" 1
    local each
    for each in 'l ^ready$' 'w throttled' 'd main' 'f OWN%'; do
        term_keys "${each%% *}"
        term_wait 'Press a key to go back'
        term_wait "${each#* }"
        term_keys Space
        term_wait 'by cpu'
    done
    term_keys f
    term_wait "^cgdbg docker:$API profile 5"
    term_keys C-c
    term_wait 'Press a key to go back'
    term_keys Space
    term_wait 'by cpu'
    term_keys q
    term_wait_exit 0
}

@test "top fits 80 columns, with a long name and the column that it sorts by" {
    local name
    name=$(unique_name checkout-service-with-a-long-name-7d9f8b6c5d)
    runc_start LONG --name "$name" --memory 64M -- alloc 32
    term_start "$CGDBG" top
    term_resize 80 24
    term_wait 'by cpu'
    filter_by "${name: -8}" 1
    term_keys n
    term_wait 'by net'
    term_wait '^NAME .* MEM% .*NET/s .*STALL%$'
    term_wait "^checkout-ser.*\.\..*${name: -8} .* 32\.?[0-9]?MiB +5[0-9]\.[0-9] "
    refute_regex "$(term_screen)" '>'
}
