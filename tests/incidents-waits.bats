# covers: why
# bats file_tags=long
# Threads that do not move, and programs that only look as if they were stuck.
# shellcheck disable=SC2016 # the containers' scripts expand their own variables

load lib/rig
load lib/limits
load lib/why
load lib/programs
load lib/programs/go
load lib/programs/pools

IN_FILE_LOCK='lock.*wait|setlk'
WITH_TERMINALS=(--jq '.mounts += [{type: "devpts", source: "devpts", destination: "/dev/pts", options: ["newinstance", "ptmxmode=0666"]}]')

# A lock on a shared volume that a paused or forgotten container still has.
@test "incident: a POSIX lock that a paused container holds" {
    disk_dir VOLUME
    pool_start OLD python --bind "$VOLUME:/old" -- migrate posix /old/schema.lock
    rig_runc pause "$OLD"
    pool_start API python --bind "$VOLUME:/data" -- later migrate posix /data/schema.lock
    wait_until comes_to_rest "$API" 1 "$IN_FILE_LOCK"
    investigate "$API" 1
    assert_cause file_lock_wait 'in migrate \(/app/pool.py:[0-9]+\)' 'lock on /data/schema.lock' \
        "PID 1 \\(python3\\) in the container $OLD, which is paused"
}

# A backup job on the host that locks a file of the volume.
@test "incident: an OFD lock that a process on the host holds" {
    disk_dir VOLUME
    spawn BACKUP /usr/bin/python3 "$POOL_SOURCES/pool.py" migrate ofd "$VOLUME/db" >"$VOLUME/log"
    wait_until grep -q ready "$VOLUME/log"
    pool_start API python --bind "$VOLUME:/data" -- later migrate ofd /data/db
    wait_until comes_to_rest "$API" 1 "$IN_FILE_LOCK"
    investigate "$API" 1
    assert_cause file_lock_wait 'lock on /data/db' "PID $BACKUP \\(python3\\) on the host"
}

# A cron job under flock(1) that starts a daemon, which keeps the descriptor.
@test "incident: a flock that a daemon has inherited" {
    pool_start API shell -- 'flock /job.lock bash -c "sleep 900 &"; echo ready; flock /job.lock true; exit'
    wait_until comes_to_rest "$API" 1 "$IN_FILE_LOCK"
    investigate "$API" 1
    assert_cause file_lock_wait 'lock on /job.lock, inherited and held by PID [0-9]+ \(sleep\)'
}

# A second replica that waits its turn to lead.
@test "healthy: a standby that waits for the leader's lock" {
    disk_dir VOLUME
    pool_start LEADER python --bind "$VOLUME:/data" -- migrate posix /data/leader.lock
    pool_start API python --bind "$VOLUME:/data" -- later migrate posix /data/leader.lock
    wait_until comes_to_rest "$API" 1 "$IN_FILE_LOCK"
    investigate "$API" 1
    assert_healthy
    assert_json 'any(.findings[]; .summary | test("as a standby does"))'
}

@test "a cycle of musl's mutexes leaves deadlock unchecked, and its idle threads do not" {
    pool_start API musl -- cycle 4
    wait_until comes_to_rest "$API" 6 futex
    run_cgdbg "$API" why 1 --json
    assert_json 'any(.unchecked[]; .code == "deadlock" and (.reason | test("under musl")))'
    pool_start API musl -- idle
    wait_until comes_to_rest "$API" 4 futex
    run_cgdbg "$API" why 1 --json
    assert_json 'all(.unchecked[]; .reason | test("under musl") | not)'
}

@test "with more locks than holders are looked for, file_lock_wait is also unchecked" {
    pool_start API shell -- 'for n in {1..33}; do flock /$n.lock flock /$n.lock true & done; echo ready; wait'
    wait_until comes_to_rest "$API" 33 "$IN_FILE_LOCK"
    run_cgdbg "$API" why 1 --no-trace --json
    assert_json 'any(.findings[]; .code == "file_lock_wait"),
        any(.unchecked[]; .code == "file_lock_wait" and (.reason | test("only 32")))'
}

# Two locks that two code paths take in opposite orders.
@test "incident: a cycle of glibc mutexes, among 1,000 idle threads" {
    pool_start API native -- cycle 1000
    wait_until comes_to_rest "$API" 1002 futex
    investigate "$API" 1
    assert_cause deadlock 'in sell waits for a mutex held by' 'in refund waits'
    run_cgdbg "$API" why 1 --no-trace --json
    assert_cause deadlock 'waits for a mutex held by the first'
}

# An error path, or a cancelled thread, that leaves a mutex locked.
@test "incident: a mutex whose owner has exited" {
    pool_start API native -- abandon
    wait_until comes_to_rest "$API" 2 futex
    investigate "$API" 1
    assert_cause deadlock 'in count_stock' 'held by thread [0-9]+, which has exited'
}

# A call with no timeout that is made under a lock.
@test "incident: threads queue behind one that waits on a socket" {
    pool_start API native -- queue
    wait_until comes_to_rest "$API" 6 futex
    investigate "$API" 1
    assert_cause lock_queue 'in count_stock and 5 more' 'connection to 127.0.0.1:8080 in fetch_prices'
}

# "Found one Java-level deadlock", as jstack has it.
@test "incident: a cycle of a Java monitor and a ReentrantLock" {
    pool_start API java -- cycle
    wait_until comes_to_rest "$API" 2 '^(seller|refunder).*futex'
    investigate "$API" 1
    assert_cause deadlock '"seller-1"' '"refunder-1"' 'Pool.sell \(Pool.java:[0-9]+\)' 'Pool\$Stock' ReentrantLock
}

# jstack calls both threads runnable, and finds no deadlock.
@test "incident: two Java classes need each other to initialize" {
    pool_start API java -- classes
    wait_until comes_to_rest "$API" 2 '^loader.*futex'
    investigate "$API" 1
    assert_cause lock_queue 'Currency.<clinit>' 'Price.<clinit>' 'another thread is initializing'
}

# A synchronized method that retries for ever.
@test "incident: Java threads blocked by one that sleeps in a loop" {
    pool_start API java -- queue
    wait_until comes_to_rest "$API" 5 '^handler.*futex'
    investigate "$API" 1
    assert_cause lock_queue Pool.countStock 'held by thread "reloader-1", .* in Pool.reloadPrices'
}

# A send on a channel that nobody reads, made under a mutex.
@test "incident: goroutines queue for a sync.Mutex" {
    pool_start API go -- queue
    investigate "$API" 1
    assert_cause lock_queue '^19 goroutines in main.publish' sync.Mutex 'chan send'
}

# A read lock that is taken again for writing.
@test "incident: a goroutine waits for its own sync.RWMutex" {
    pool_start API go -- upgrade
    investigate "$API" 1
    assert_cause lock_queue 'in main.reprice \(.*pool.go:[0-9]+\)' sync.RWMutex
}

# Python's locks taken in opposite orders.
@test "incident: Python threads wait for each other's locks" {
    pool_start API python -- cycle
    wait_until comes_to_rest "$API" 2 futex
    investigate "$API" 1
    assert_cause lock_queue 'in sell \(/app/pool.py' 'in refund \(/app/pool.py' '(till|stock)_lock' deadlock
}

# Popen.wait() with stdout=PIPE, of which Python's manual warns.
@test "incident: a parent waits for a child that has filled its pipe" {
    pool_start API python --no-wait -- convert
    wait_until comes_to_rest "$API" 1 '^seq.*pipe'
    investigate "$API" 1
    assert_cause output_blocked '\(seq\)' 'stdout, a full pipe' 'its parent, PID 1 \(python3\), which waits for a child process in convert'
}

# A logging driver that blocks when its server is down.
@test "incident: the reader of its stdout has stopped" {
    disk_dir LOGS
    mkfifo "$LOGS/stdout"
    spawn SHIPPER bash -c 'exec sleep 900 <"$0"' "$LOGS/stdout"
    pool_start API shell --bind "$LOGS:/logs" -- 'exec 3>/logs/stdout; echo ready; exec yes >&3'
    kill -STOP "$SHIPPER"
    wait_until comes_to_rest "$API" 1 '^yes.*pipe'
    investigate "$API" 1
    assert_cause output_blocked 'stdout, a full pipe' "PID $SHIPPER \\(sleep\\) on the host, which is stopped"
}

# Pipelines whose first stages are nearly always in write().
@test "healthy: pipelines with back-pressure, under a supervisor" {
    pool_start API shell -- 'yes | cat | while read -r _; do sleep 0.1; done &
        yes 900 | xargs -n 1 sleep & echo ready; wait'
    wait_until comes_to_rest "$API" 3 'pipe_w'
    investigate "$API" 1
    assert_healthy
    assert_quiet_on output_blocked
}

# A log file that is a FIFO, whose sidecar never started.
@test "incident: a FIFO that has no reader" {
    pool_start API shell -- 'mkfifo /access.log; echo ready; echo started >/access.log'
    wait_until comes_to_rest "$API" 1 'partner|fifo'
    investigate "$API" 1
    assert_cause fifo_unopened '/access.log, a FIFO' 'no reader'
}

# Containers that are kept alive by a read, and a control FIFO.
@test "healthy: programs that wait for commands on a FIFO, a pipe and a terminal" {
    pool_start API shell "${WITH_TERMINALS[@]}" -- 'mkfifo /control; cat /control & sleep 900 | cat &
        python3 -Sc "import os; os.dup2(os.openpty()[1], 0); os.set_inheritable(3, True); os.execlp(\"cat\", \"cat\")" &
        echo ready; wait'
    wait_until comes_to_rest "$API" 3 '^cat S'
    investigate "$API" 1
    assert_healthy
    assert_quiet_on terminal_prompt fifo_unopened
}

# A migration that asks for confirmation in a container with `tty: true`.
@test "incident: a prompt that nobody answers" {
    pool_start API python "${WITH_TERMINALS[@]}" -- later confirm
    wait_until comes_to_rest "$API" 1 'wait_woken|tty'
    investigate "$API" 1
    assert_cause terminal_prompt 'in confirm \(/app/pool.py' 'prompt on its stdin'
}

# A debugger that was left attached.
@test "incident: a process that its tracer has stopped" {
    pool_start API native -- traced
    wait_until comes_to_rest "$API" 1 '^pool t'
    investigate "$API" 1
    assert_cause stopped_process 'in main' 'debugger or tracer: PID 1 \(pool\)'
}

# An s3fs or sshfs whose process hangs. This one is stopped, which is the first cause.
@test "incident: a FUSE mount whose server got SIGSTOP" {
    require_fuse
    runc_start API "${FUSE_OPTIONS[@]}" -- mount-fuse /fuse /mnt + await + print-file /mnt/report
    kill -STOP "$(container_pids "$API" | grep -vx "$(container_pid "$API")")"
    wait_until comes_to_rest "$API" 1 '^fuse-server T'
    kill -USR1 "$(container_pid "$API")"
    wait_until comes_to_rest "$API" 1 'request_wait|fuse_'
    investigate "$API" 1
    assert_cause stopped_process '\(fuse-server\)' SIGSTOP
    assert_cause hung_mount /mnt/report 'fuse.test mount /mnt does not answer'
}

blames_slow_storage() {
    investigate "$API" 1.5
    assert_cause slow_storage 'in save_journal' '/data/journal'
}

blames_stuck_write() {
    investigate "$API" 1
    assert_cause stuck_process 'of /data/journal, called from save_journal'
}

# A cloud volume that has used up its burst of I/O, and then one that has all but stopped.
@test "incident: writes to a journal are slow, and then stuck" {
    require_disk DATA
    pool_start API native --bind "$DATA:/data" -- journal /data/journal
    defer limit_writes "$API" "$(disk_of "$DATA")" $((1 << 30))
    limit_writes "$API" "$(disk_of "$DATA")" $((1 << 20))
    # A look can fall between two writes.
    wait_until blames_slow_storage
    limit_writes "$API" "$(disk_of "$DATA")" 1024
    wait_until blames_stuck_write
}
