# covers: why
# bats file_tags=long
# A server in each language under a normal load, with idle workers and briefly contended locks.

load lib/rig
load lib/why
load lib/programs
load lib/programs/go
load lib/programs/pools

# assert_healthy_server LANGUAGE FUNCTION: the stacks must have been read, and show that function.
assert_healthy_server() {
    pool_start API "$1" -- serve
    investigate "$API" 3
    assert_healthy
    assert_quiet_on deadlock lock_queue
    run jq -r '.places.places[].function' "$BATS_TEST_TMPDIR/investigated.json"
    assert_line --regexp "$2"
}

# Reports of a "hang" that turns out to be idle workers behind an accept mutex.
@test "healthy: a C server whose idle workers queue for an accept mutex" {
    assert_healthy_server native '^subscriber$'
}

# Goroutine dumps in which many wait for a mutex that is only busy.
@test "healthy: a Go server with a contended mutex" {
    assert_healthy_server go '^main\.worker$'
}

# Dumps in which idle queues, events and pools all show as a wait for a lock.
@test "healthy: a Python server with pools of threads and processes" {
    assert_healthy_server python '^subscriber$'
}

# Thread dumps with a few BLOCKED threads and many parked ones.
@test "healthy: a Java server with 200 threads and contended locks" {
    assert_healthy_server java '^Pool\.main$'
}

# Traces in which libuv's pool and V8's workers wait in futex for good.
@test "healthy: a Node server with idle worker threads" {
    assert_healthy_server node 'eval|anonymous'
}

# The usual hand-written pool in Rust, whose dump looks like a queue for a lock.
@test "healthy: idle Rust workers that share a receiver behind a mutex" {
    pool_start API rust --
    wait_until comes_to_rest "$API" 4 futex
    investigate "$API"
    assert_healthy
    assert_quiet_on deadlock lock_queue
}
