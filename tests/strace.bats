#!/usr/bin/env bats
# covers: strace
# shellcheck disable=SC2153,SC2154 # the rig and lib/tracing.bash set the variables

load lib/rig
load lib/tracing

# The lines between the two getsid() calls of syscall-tour, without the PID and the padding.
tour_lines() {
    sed -E 's/^\[pid +[0-9]+\] //; s/\) += /) = /' | sed -n '/^getsid/,/^getsid/{/^getsid/!p}' |
        sed -E 's/0x[0-9a-f]{8,}/ADDRESS/g; s/socket:\[[0-9]+\]/socket/g'
}

# waits_for_fifos CONTAINER N
waits_for_fifos() {
    (($(grep -l fifo_open "/proc/$(container_pid "$1")"/task/*/stack | wc -l) == $2))
}

@test "the lines and the classes are those of the real strace" {
    local class log=$BATS_TEST_TMPDIR/real
    local -A tracers
    runc_start JOB --tmpfs /srv -- enter /srv + await + syscall-tour
    for class in all %file %desc '!%desc,%network,%signal'; do
        start_tracer "$JOB" strace -e "trace=$class$([[ $class == !* ]] || echo ,getsid)"
        tracers[$class]=$tracer
    done
    container_resume "$JOB"
    cd "$BATS_TEST_TMPDIR"
    for class in "${!tracers[@]}"; do
        stop_tracer "${tracers[$class]}"
        unshare --net bash -c 'ip link set lo up && exec "$@"' - strace -o "$log" \
            -e "trace=$class$([[ $class == !* ]] || echo ,getsid)" "$WORKLOAD" syscall-tour + exit 0 3>&- 4>&-
        assert_same "$(tour_lines <<<"$output")" "$(tour_lines <"$log")"
    done
}

# bats test_tags=long
@test "-y, -s, -T, -tt, -z and -Z" {
    runc_start JOB --tmpfs /srv -- enter /srv + await + syscall-tour + execs 1 /workload last
    start_tracer "$JOB" strace -Z --json
    failures=$tracer
    start_tracer "$JOB" strace -f -z -y -s 4 -T -tt
    container_resume "$JOB"
    stop_tracer
    file='</srv/tour/a \"b\"\33\n>'
    assert_line --partial "openat(AT_FDCWD</srv>, \"tour/a \\\"b\\\"\\33\\n\", O_RDWR|O_CREAT|O_EXCL|O_CLOEXEC, 0600) = 3$file <"
    assert_line --partial "write(3$file, \"one\\t\"..., 42) = 42"
    assert_line --partial "close(50$file)"
    assert_line --regexp 'shutdown\(3<socket:\[[0-9]+\]>, SHUT_WR\)'
    assert_line --regexp '^\[pid     1\] [0-9:]{8}\.[0-9]{6} clock_nanosleep\(.* = 0 <(0\.0[2-9]|0\.[1-9]|[1-9])[0-9.]+>$'
    assert_line --regexp 'execve\("/workload", \["chil"\.\.\., "exit", "0", "\+", "comm", "0", "last"\], 0x[0-9a-f]+\) = 0'
    assert_line --partial 'wait4(-1, NULL, 0, NULL)'
    refute_line --regexp '= (-1|\?)|\.\.\.>'
    stop_tracer "$failures"
    gather_lines
    assert_json_equal 'map("\(.syscall):\(.error)") | join(" ")' \
        'close:EBADF faccessat:ENOENT unlinkat:ENOTEMPTY connect:ECONNREFUSED bind:EAFNOSUPPORT connect:ENOENT kill:ESRCH mmap:EINVAL'
    assert_json ".[1] | .container == \"$JOB\", .pid == 1, .tid == 1, .result == -1, .duration_usec >= 0,
        .args == [\"AT_FDCWD\", \"\\\"tour/absent\\\"\", \"R_OK|X_OK\"]"
}

@test "counts are exact, for one container, for one process and for every container" {
    runc_start JOB -- await + syscall-loop 3000 + opens 2 /absent + fork 2 syscall-loop 500
    runc_start OTHER -- await + syscall-loop 77
    start_tracer "$JOB" strace -c -e getppid,openat
    table=$tracer
    start_tracer "$JOB" strace -c -p 1 --json
    one=$tracer
    start_tracer strace -c -f -p 1 -e '/^getpp' --json
    every=$tracer
    start_tracer "$JOB" strace -e getppid
    container_resume "$OTHER"
    container_resume "$JOB"
    stop_tracer
    assert_equal "$(grep -cE '^\[pid     1\] getppid\(\) {18} = 0$' <<<"$output") ${#lines[@]}" '3000 4000'
    assert_stderr --regexp '4000 events in .*, 0 lost$'
    stop_tracer "$table"
    assert_line --index 0 '% time     seconds  usecs/call     calls    errors syscall'
    assert_line --regexp ' 4000 {11}getppid$'
    assert_line --regexp '^100.00 .* 4001 {9}1 total$'
    stop_tracer "$one"
    assert_json_equal '.syscalls[] | select(.syscall == "getppid").calls' 3000
    stop_tracer "$every"
    gather_lines
    assert_json_equal "map({(.container): .syscalls[].calls}) | add | [.\"$JOB\", .\"$OTHER\"]" '[4000,77]'
}

@test "blocked calls show at both ends, and only what seccomp denied is marked" {
    runc_start JOB --tmpfs /srv -- confine + open-fifo /srv/early + open-fifo /srv/never + await + \
        syscall-loop 2 + getsid + opens 1 /absent + fork 1 syscall-loop 1
    wait_until waits_for_fifos "$JOB" 2
    start_tracer "$JOB" strace -T
    : >"/proc/$(container_pid "$JOB")/root/srv/early"
    wait_until tracer_printed 1 'exit(0)'
    container_resume "$JOB"
    stop_tracer
    assert_line --partial '] openat(AT_FDCWD, "/srv/never", O_RDONLY <unfinished ...>'
    assert_line --partial '] openat(AT_FDCWD, "/srv/never", O_RDONLY <detached ...>'
    assert_line --regexp '^\[pid +[0-9]{1,2}\] openat\(AT_FDCWD, "/srv/early", O_RDONLY\) = [0-9]+ <unavailable>$'
    assert_line --regexp '^\[pid +[0-9]{1,2}\] exit\(0\) += \?$'
    assert_equal "$(grep seccomp <<<"$output" | tr -s ' ' | sed '/^.pid 1]/!s/[0-9]\+/N/')" "$(
        cat <<'END'
[pid 1] getppid() = -1 EPERM (Operation not permitted) (denied by seccomp) <unavailable>
[pid 1] getppid() = -1 EPERM (Operation not permitted) (denied by seccomp) <unavailable>
[pid 1] getsid(0) = ? (denied by seccomp with SIGSYS)
[pid N] getppid() = -1 EPERM (Operation not permitted) (denied by seccomp) <unavailable>
END
    )"
}

# bats test_tags=long
@test "32-bit calls are marked and get no name" {
    local expected='[["x32","syscall_0x27"],["32-bit","syscall_0x14"]]' count=2
    [[ $(uname -m) == x86_64 ]] || skip 'the workload makes 32-bit calls only on x86-64'
    runc_start JOB -- await + foreign-calls
    start_tracer "$JOB" strace -e writev
    by_name=$tracer
    start_tracer "$JOB" strace --json
    container_resume "$JOB"
    [[ $(container_log "$JOB") == *'int-0x80 works'* ]] || expected='[["x32","syscall_0x27"]]' count=1
    stop_tracer
    gather_lines
    assert_json_equal 'map(select(.abi != "native") | [.abi, .syscall])' "$expected"
    stop_tracer "$by_name"
    assert_output ''
    assert_stderr --partial "$count 32-bit calls were left out"
}

@test "what is not supported is an error" {
    run_cgdbg strace -e trace=opne
    assert_error 2 "'opne' matches no system call"
    run_cgdbg strace -e inject=read:error=EIO
    assert_error 2 'only trace='
    run_cgdbg strace -yy
    assert_error 2 'not supported'
    run_cgdbg strace -p 1,x
    assert_error 2 -p
}
