# covers: stack profile info mem
# shellcheck disable=SC2016 # jq has variables of its own, and Java has $ in class names

load lib/rig
load lib/programs
load lib/programs/java

SHOP=com.example.Shop

shop_line() {
    line_of java/Shop.java "// $1"
}

# assert_thread NAME STATE [WAITS_FOR]: of the thread in `stack --json` that has this full name.
assert_thread() {
    assert_json '[.[] | select(any(.threads[]; .name == $name)) | [.runtime_state, .waits_for // ""]]
        == [[$state, $waits_for]]' --arg name "$1" --arg state "$2" --arg waits_for "${3-}"
}

# assert_line THREAD METHOD COMMENT: the thread is in that method of Shop, on the line with the comment.
assert_line() {
    assert_json '[.[] | select(any(.threads[]; .name == $name)).frames[] | select(.function == $function)
        | [.language, .file, .line]] == [["java", "Shop.java", $line]]' \
        --arg name "$1" --arg function "$SHOP.$2" --argjson line "$(shop_line "$3")"
}

main_has_joined() {
    run_cgdbg "$API" stack --json
    json 'any(.[]; .runtime_state == "WAITING" and any(.frames[]; .function == "java.lang.Thread.join"))' | grep -qx true
}

assert_hang() {
    assert_success
    assert_json 'all(.[]; .is_cut | not)'
    assert_thread takes-stock-then-till BLOCKED "a $SHOP\$Till that thread \"takes-till-then-stock\" holds"
    assert_thread takes-till-then-stock BLOCKED "a $SHOP\$Stock that thread \"takes-stock-then-till\" holds"
    assert_thread auditor WAITING 'a java.util.concurrent.locks.ReentrantLock$NonfairSync that thread "main" holds'
    assert_thread sleeper-é€ TIMED_WAITING
    assert_thread waiter-é WAITING "notify() on a $SHOP\$Stock"
    assert_thread acceptor RUNNABLE
    assert_line takes-stock-then-till lockBoth 'the deadlock'
    assert_line sleeper-é€ nap 'the sleep'
    assert_line waiter-é awaitDelivery 'the wait'
    assert_line acceptor acceptCustomer 'the accept'
    assert_line main hang 'the join'
    assert_line main main 'main hangs'
    group_with "$SHOP.hang" "$SHOP.main" JavaCalls::call_helper >/dev/null
    assert_equal "$(group_with java.util.concurrent.{LinkedBlockingQueue.take,ThreadPoolExecutor.getTask} |
        jq -r '[.[].threads[].name] | sort | join(" ")')" "$(echo order-pool-worker-{0..3})"
}

# check_hang RELEASE [JVM_OPTION...]
check_hang() {
    java_start API "$1" hang "${@:2}"
    wait_until main_has_joined
    assert_hang
}

# is_in_hot_loop IS_INLINED: a dump finds the running thread there, with the line of each call.
is_in_hot_loop() {
    run_cgdbg "$API" stack --json
    json 'any(.[].frames; .[0].is_inlined == $is_inlined and .[0].function == $shop + ".hot_loop"
        and [.[1:4][] | .line] == $lines)' --arg shop "$SHOP" --argjson is_inlined "$1" \
        --argjson lines "[$(shop_line 'checkout loops'), $(shop_line 'serve checks out'), $(shop_line 'main serves')]" |
        grep -qx true
}

# check_spin RELEASE IS_INLINED [JVM_OPTION...]
check_spin() {
    java_start API "$1" spin -XX:+UseG1GC "${@:3}"
    wait_until is_in_hot_loop "$2"
    run_cgdbg "$API" profile -F 499 --json 0.5
    container_kill "$API"
    assert_success
    assert_samples 80 "$SHOP".{hot_loop,checkout,serve,main} JavaCalls::call_helper
}

# check_mixed RELEASE [JVM_OPTION...]: it is sampled as it warms up, so in every kind of frame.
check_mixed() {
    java_start API "$1" mixed "${@:2}"
    run_cgdbg "$API" profile -F 999 --json 1
    container_kill "$API"
    assert_success
    assert_json "$JQ_CHAIN"'def total(test): [.stacks[] | select(test).samples] | add // 0;
        total(.user | has_chain([$shop + ".serveMixed", $shop + ".main", "JavaCalls::call_helper"])) as $whole
        | $whole >= 30, $whole >= 0.95 * total(.is_cut or any(.user[]; test("^(java[.]|com[.]|.JVM)")))' \
        --arg shop "$SHOP"
}

# heap_is_as_told: compares with what the program was last told. A collection can come in between.
heap_is_as_told() {
    told=$(container_log "$API" | grep '^{.*}$' | tail -n 1)
    echo "the program was told: $told"
    run_cgdbg "$API" mem --json
    # The program allocates as it prints, and ZGC counts in pages of 2 MiB.
    assert_json '.jvms | length == 1, (.[0]
        | .heap_max_bytes == $told.max, .heap_committed_bytes == $told.committed,
        (.heap_used_bytes - $told.used | fabs) <= 4 * 1048576,
        .gc_count == $told.gc_count, (.gc_usec / 1000 - $told.gc_ms | fabs) <= 3 + $told.gc_ms / 10)' \
        --argjson told "$told"
}

# check_heap RELEASE COLLECTOR
check_heap() {
    local told started=$SECONDS
    java_start API "$1" heap "-XX:+Use$2GC" -Xms64m
    wait_until heap_is_as_told
    assert_between "$(json '.jvms[0].uptime_usec / 1000')" "$(jq .uptime_ms <<<"$told")" $(((SECONDS - started + 1) * 1000))

    run_cgdbg "$API" info -v --json
    assert_json '[.runtimes[] | [.language, .version, .problem]] == [["java", $version, null]]' \
        --arg version "$(jq -r '.version | sub("-.*"; "")' <<<"$told")"
}

@test "stack shows each Java thread's name, state, lock and lines, also when the JVM is paused" {
    check_hang debian -XX:+UseG1GC
    rig_runc pause "$API"
    defer rig_runc resume "$API"
    run_cgdbg "$API" stack --json
    assert_hang
}

@test "stack follows the references that ZGC has not yet corrected" {
    check_hang debian -XX:+UseZGC
}

@test "profile shows the methods that the JVM has inlined" {
    check_spin debian true -XX:-TieredCompilation
}

@test "profile reaches main from a Java program that allocates, throws and calls native code" {
    check_mixed debian
}

@test "mem and info give what a JVM tells its own program" {
    check_heap debian G1
    check_heap debian Serial
}

@test "a JVM's figures are unknown without its counters, and its threads are still read" {
    check_hang debian -XX:-UsePerfData -XX:+UseSerialGC -XX:-UseCompressedOops
    run_cgdbg "$API" mem --json
    assert_success
    assert_json '[.jvms[] | .heap_used_bytes, .heap_max_bytes, .gc_count, .gc_usec] | all(. == null)'
}

# bats test_tags=long
@test "profile shows interpreted Java, and what the quick compiler has inlined" {
    check_spin debian false -Xint
    check_spin debian true -XX:TieredStopAtLevel=1
}

# bats test_tags=long
@test "stack finds the Java frames behind native code that has no unwind table" {
    local option
    for option in -Xint -Xcomp; do
        java_start API debian jni "$option" -XX:CompileCommand={quiet,"compileonly,$SHOP::*"}
        run_cgdbg "$API" stack --json
        assert_success
        assert_line main main 'main scans'
        output=$(group_with "$SHOP".{scanBarcode,main} JavaCalls::call_helper)
        assert_json 'all(.[]; .is_cut | not), all(.[].frames[] | select(.file == "Shop.java"); .is_guessed | not)'
    done
}

# bats test_tags=long
@test "Java 11 is read" {
    check_hang 11 -XX:+UseParallelGC
    check_spin 11 true -XX:-TieredCompilation
    check_mixed 11
    check_heap 11 Parallel
}

# bats test_tags=long
@test "Java 21 is read" {
    check_hang 21 -XX:+UseZGC
    check_heap 21 Z
    check_spin 21 true -XX:-TieredCompilation
}

# bats test_tags=long
@test "Java 25 is read" {
    check_hang 25 -XX:+UseG1GC -XX:+UseCompactObjectHeaders
    check_hang 25 -XX:+UseZGC
    check_spin 25 true -XX:-TieredCompilation
    check_mixed 25
    check_heap 25 Parallel
    check_heap 25 Z
}

# bats test_tags=long
@test "Java 8, whose HotSpot calls itself 25, has only native frames and says so" {
    java_start API 8 hang
    run_cgdbg "$API" stack --json
    assert_success
    assert_json 'all(.[].frames[]; .language != "java"), all(.[]; .runtime_state == null)'
    group_with JVM_Sleep >/dev/null
    run_cgdbg "$API" info -v --json
    assert_json '.runtimes[] | (.version | startswith("1.8.0")), (.problem | contains("only native frames"))'
}
