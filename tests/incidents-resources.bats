#!/usr/bin/env bats
# Staged incidents: where the CPU goes, what is running out, and settings that cannot work.
# bats file_tags=long
# covers: why

load lib/rig
load lib/limits
load lib/why
load lib/programs
load lib/programs/go
load lib/programs/java
load lib/programs/python

# assert_noted CODE REGEX: the first finding, leaving aside a busy host, is this note.
assert_noted() {
    assert_healthy
    # shellcheck disable=SC2016 # jq's variables
    assert_json 'first(.findings[] | select(.code | endswith("_neighbor") | not))
        | .severity == "info", .code == $code, (.summary | test($text))' \
        --arg code "$1" --arg text "$2"
}

# assert_rate CODE PREFIX RATE: the number after the prefix is within a third of the rate.
assert_rate() {
    # shellcheck disable=SC2016 # jq's variables
    assert_json 'first(.findings[] | select(.code == $code)).summary | capture($prefix + "(?<rate>[0-9.]+)").rate
        | tonumber / $rate | . > 0.66 and . < 1.34' --arg code "$1" --arg prefix "$2" --argjson rate "$3"
}

# A map of sessions that nothing evicts.
@test "incident: a heap leak, a minute from its limit" {
    runc_start API --memory 256M -- comm api + grow-memory 4
    investigate "$API"
    assert_cause memory_growth 'will reach the 256MiB limit in about [0-9]+ seconds' 'PID 1 \(api\) allocates it, mostly in remember_session'
    assert_rate memory_growth 'grows by ' 4
}

@test "incident: a Python cache that is never trimmed" {
    python_start API debian leak --memory 256M
    investigate "$API"
    assert_cause memory_growth "mostly in cache_reply \\(shop.py:$(line_of python/shop.py 'replies.append')\\)"
}

# A log in an emptyDir with medium: Memory.
@test "incident: a file in a tmpfs eats the memory limit" {
    runc_start API --memory 256M --tmpfs /cache -- grow-file /cache/debug.log 4
    investigate "$API"
    assert_cause memory_growth 'writes /cache/debug.log, which is kept in memory'
}

# Debug logging left on.
@test "incident: a log fills its volume" {
    runc_start API --tmpfs /var/log:size=128m -- grow-file /var/log/app.log 2
    investigate "$API"
    assert_cause disk_growth '^/var/log fills by .* will be full in about [0-9]+ seconds: PID 1 .* writes /var/log/app.log$'
    assert_rate disk_growth 'fills by ' 2
}

# Session files that no job deletes.
@test "incident: small files use up the inodes" {
    runc_start API --tmpfs /sessions:nr_inodes=2000 -- grow-files /sessions
    investigate "$API"
    assert_cause disk_growth '^/sessions gains .* will be out of inodes'
    assert_rate disk_growth 'gains ' 20
}

# A missing close() on an error path.
@test "incident: files are opened and never closed, far below the limit" {
    runc_start API --nofile 1024 --tmpfs /uploads -- grow-files /uploads open
    investigate "$API"
    assert_cause fd_growth 'will reach its limit of 1024' 'are files in /uploads$'
    assert_rate fd_growth 'opens ' 20
}

# A new executor for each request.
@test "incident: threads pile up" {
    runc_start API --pids 1000 -- grow-threads
    investigate "$API"
    assert_cause thread_growth 'will reach the PID limit of 1000' 'threads named retry-N of PID 1'
    assert_rate thread_growth 'grow by ' 20
}

# A regular expression that backtracks.
@test "incident: a thread that spins in a regular expression is a note" {
    python_start API debian backtrack
    investigate "$API"
    assert_noted cpu_busy 'mostly in validate_address \(shop.py:[0-9]+\), which calls match'
}

@test "incident: a busy thread is the cause when its process accepts no connections" {
    runc_start API -- tcp-overflow 80 3 + hot
    investigate "$API"
    assert_cause cpu_busy 'mostly in hot_function'
    assert_json 'any(.findings[]; .code == "listen_overflow" and .caused_by == "cpu_busy")'
}

@test "incident: throttling names the function and the busy threads" {
    runc_start API --cpus 0.2 -- hot + hot + hot
    set_weight "$API" 50
    investigate "$API"
    assert_cause cpu_throttled '3 threads are busy, mostly in hot_function'
}

# A pod on a large node, before Go 1.25 read the quota.
@test "incident: GOMAXPROCS is far above the quota" {
    go_start API debian busy --cpus 0.2 --env GOMAXPROCS=32
    set_weight "$API" 50
    investigate "$API"
    assert_cause gomaxprocs 'GOMAXPROCS is 32 .* the quota is 0.20? CPU'
    assert_json 'any(.findings[]; .code == "cpu_throttled" and .caused_by == "gomaxprocs")'
}

@test "incident: -Xmx is above the memory limit" {
    # shellcheck disable=SC2034 # java_start reads it
    RUNC_OPTIONS=(--memory 256M)
    java_start API debian 'hang 1' -Xmx1g -XX:+UseG1GC
    investigate "$API" 0.5
    assert_json 'any(.findings[]; .code == "jvm_heap_limit" and .severity != "info"
        and (.summary | test("may grow to 1GiB, but the memory limit is 256MiB")))'
}

@test "incident: a JVM whose heap is full spends its time collecting" {
    java_start API debian hoard -Xmx48m -XX:+UseSerialGC
    investigate "$API" 2
    assert_cause jvm_gc 'in garbage collection: its heap is full'
}

@test "healthy: a sawtooth" {
    runc_start API --memory 64M --tmpfs /var/log:size=32m -- grow-memory 20 400 + grow-file /var/log/app.log 8 400
    investigate "$API" 2
    assert_healthy
}

@test "healthy: a sawtooth that is slower than the window" {
    runc_start API --memory 256M -- spike 200 + grow-memory 4
    investigate "$API"
    assert_noted memory_growth 'it has been larger before'
}

@test "healthy: a JVM that sits flat at over 90% of its limit" {
    java_start API debian heap -Xms200m -XX:+AlwaysPreTouch -XX:+UseSerialGC
    local used
    used=$(awk '$1 == "total_rss" || $1 == "anon" { print $2 }' "$(cgroup_dir "$API" memory)/memory.stat")
    rig_runc update --memory $((used * 100 / 92)) --memory-swap -1 "$API"
    investigate "$API"
    assert_noted memory_near_limit 'is heap, and it is not growing'
}

@test "healthy: a batch job that uses a whole CPU" {
    go_start API debian spin
    investigate "$API"
    assert_healthy
    assert_json 'all(.findings[] | select(.code == "cpu_busy"); .summary | test("mostly in main.hot_loop"))'
}

# An expired certificate or a wrong password fails no system call.
@test "incident: an error that shows only in the log is a note, without its secret" {
    local words=() attempt
    for attempt in 1 2 3 4; do
        words+=(complain "try $attempt: login failed with password=hunter$attempt"$'\n' + say "request $attempt"$'\n' +)
    done
    docker_start API --network none -- "${words[@]}" idle
    investigate "$API" 0.2
    assert_noted log_errors 'keeps logging an error: try 4: login failed with password=[^h]'
    assert_json '.findings[] | select(.code == "log_errors").evidence | test("4 of the last 9 lines")'
}
