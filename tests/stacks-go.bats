# covers: stack profile offcputime info limits toolbox/unwind/go/* tests/programs/go/*

load lib/rig
load lib/programs
load lib/programs/go

# assert_goroutines COUNT STATE FUNCTION...: so many goroutines have this state and this call chain.
assert_goroutines() {
    local groups
    groups=$(group_with "${@:3}")
    assert_equal "$(jq -c 'map(select(.goroutines | length > 0)) |
        [(map(.goroutines[]) | length), (map(.runtime_state) | unique), any(.is_cut)]' <<<"$groups")" "[$1,[\"$2\"],false]"
}

# assert_frame FUNCTION FILE COMMENT IS_INLINED
assert_frame() {
    assert_equal "$(jq -c --arg name "$1" '[.[].frames[] | select(.function == $name) |
        [.file, .line, .language, .is_inlined]] | unique' <<<"$output")" "[[\"shop/$2\",$(line_of "go/$2" "// $3"),\"go\",$4]]"
}

has_logged() {
    container_log "$1" | grep -q "$2"
}

# Each goroutine's id, state and lines in the program, against the dump that Go prints after it.
assert_same_as_go() {
    local ours
    ours=$(jq -r '.[] | select(any(.frames[]; .function == "main.answerSignals" or .function == "os/signal.loop") | not) |
        "\(.goroutines[]?) [\(.runtime_state)]" +
        ([.frames[] | select(.file // "" | test("^shop/.*go$")) | " \(.file):\(.line)"] | add // "")' <<<"$output" | sort -n)
    container_signal "$1" USR1
    wait_until has_logged "$1" 'end of dump'
    assert_same "$ours" "$(container_log "$1" | sed -n '/^goroutine /,/^end of dump/p' | jq -Rrs '
        split("\n\n")[] | split("\ncreated by")[0] | select(test("^goroutine") and (test("answerSignals|signal.loop") | not)) |
        (capture("^goroutine (?<id>[0-9]+) \\[(?<state>[^\\]]*?)(, locked to thread)?\\]") | "\(.id) [\(.state)]") +
        ([scan("\t(shop/[^ \n]*)") | " " + .[0]] | add // "")' | sort -n)"
}

check_dump() {
    go_start HANG "$1" hang
    run_cgdbg "$HANG" stack --json
    assert_success
    assert_goroutines 3 'chan receive' runtime.chanrecv1 main.orders.next main.worker
    assert_goroutines 1 sleep time.Sleep main.courier.rest main.rest
    assert_goroutines 1 'chan receive' runtime.chanrecv1 'main.await[...]'
    assert_goroutines 1 'chan send' main.hang main.main runtime.main
    assert_frame main.orders.next waits.go 'waits for an order' true
    assert_frame main.worker waits.go 'in worker' false
    assert_frame main.crash waits.go faults false
    assert_json 'all(.[] | select(.goroutines | length > 0); .is_cut | not)'
    if [[ $1 == */cgo ]]; then
        assert_goroutines 1 syscall c_wait runtime.asmcgocall runtime.cgocall main._Cfunc_c_wait main.waitInC
        assert_goroutines 1 'select (no cases)' runtime.cgocallback runtime.cgocall main._Cfunc_c_call_back main.callBack
    fi
    assert_same_as_go "$HANG"
}

# profile_of RELEASE MODE
profile_of() {
    # Under emulation the write after a short round takes nearly a tenth of the time.
    go_start SHOP "$1" "$2" --env GOMAXPROCS=1 --env "LONG_ROUNDS=${CGDBG_GUEST-}"
    if [[ -n ${CGDBG_GUEST-} ]]; then
        run_cgdbg "$SHOP" profile -F 29 --json 5
    else
        run_cgdbg "$SHOP" profile -F 499 --json 1
    fi
    container_kill "$SHOP"
    assert_success
    # The runtime's monitor thread runs no goroutine, and under emulation it takes a fifth of the time.
    output=$(jq '.stacks |= map(select(.is_cut or (.user | index(["runtime.sysmon"]) | not))) |
        .samples = ([.stacks[].samples] | add)' <<<"$output")
}

check_profiles() {
    profile_of "$1" spin
    assert_samples 90 main.hot_loop main.checkout main.serve main.main runtime.main
    profile_of "$1" clock
    assert_samples 90 main.clock main.main runtime.main
    assert_json 'any(.stacks[].user; index(["runtime.nanotime"]) > 0 and index(["main.main"]))'
}

check_busy_profile() {
    profile_of "$1" busy
    assert_json '([.stacks[] | select(.is_cut or .is_guessed).samples] | add // 0) < 0.05 * .samples'
    assert_json 'any(.stacks[].user; index(["runtime.systemstack"]) and index(["main.busy", "main.main"]))'
}

# assert_gomaxprocs CONTAINER: it is what the program printed last.
assert_gomaxprocs() {
    run_cgdbg "$1" limits --json
    assert_json_equal '.go[0].gomaxprocs' "$(container_log "$1" | sed -n 's/^GOMAXPROCS //p' | tail -n 1)"
}

check_runtime() {
    go_start SET "$1" hang --env GOMAXPROCS=7
    run_cgdbg "$SET" info -v --json
    assert_json_equal '.runtimes[0] | "\(.language)\(.version) \(.problem // "")"' "$(container_log "$SET" | sed -n 's/^version //p') "
    assert_gomaxprocs "$SET"
    container_signal "$SET" USR2
    wait_until has_logged "$SET" 'GOMAXPROCS 5'
    assert_gomaxprocs "$SET"
}

# check_fallback CONTAINER VERSION
check_fallback() {
    run_cgdbg "$1" info -v --json
    assert_json_equal '.runtimes[0].version' "$2"
    assert_json '.runtimes[0].problem | startswith("cgdbg reads Go 1.18 to 1.26, and this is")'
    run_cgdbg "$1" stack --json
    assert_success
    assert_json 'all(.goroutines | length == 0) and ([.[].frames[].function] | length > 0 and all(test("^(main|runtime)\\.") | not))'
    run_cgdbg "$1" limits --json
    assert_json_equal '.go[0].gomaxprocs' null
}

# bats test_tags=guest-arm64,guest-5-10
@test "stack lists a stripped program's goroutines as Go's own dump does" {
    check_dump debian
    assert_gomaxprocs "$HANG"
}

# bats test_tags=guest-arm64,guest-5-10
@test "profile has inlined calls, and goes from the vDSO back to the goroutine" {
    check_profiles debian
}

@test "profile has whole stacks of a program that allocates and collects" {
    check_busy_profile debian
}

# bats test_tags=long
@test "stack and profile go through C code" {
    check_dump debian/cgo
    profile_of debian/cgo cgo
    assert_samples 90 c_hot_loop c_checkout runtime.asmcgocall runtime.cgocall main._Cfunc_c_checkout main.spinInC main.main
}

@test "stack shows the running goroutine, also when the container is paused" {
    go_start SPIN debian spin --env GODEBUG=asyncpreemptoff=1
    wait_until has_logged "$SPIN" round
    run_cgdbg "$SPIN" stack --json
    group_with main.serve main.main
    rig_runc pause "$SPIN"
    defer rig_runc resume "$SPIN"
    run_cgdbg "$SPIN" stack --json
    assert_json_equal 'map(select(.goroutines == [1]).frames[-3:][].function) | join(" ")' 'main.serve main.main runtime.main'
}

@test "info gives Go's version, and limits the GOMAXPROCS in use" {
    check_runtime debian
}

@test "a release that is newer than cgdbg gets native frames, and cgdbg says so" {
    local image
    go_image image debian
    version=$(go_run debian env GOVERSION)
    mkdir "$BATS_TEST_TMPDIR/root"
    LC_ALL=C sed "s/${version//./\\.}/go1.99${version:6}/g" "$image/shop" >"$BATS_TEST_TMPDIR/root/shop"
    chmod 755 "$BATS_TEST_TMPDIR/root/shop"
    program_start FUTURE "$BATS_TEST_TMPDIR/root" -- /shop hang
    check_fallback "$FUTURE" "1.99${version:6}"
}

@test "go tool pprof reads the profile, with its lines and inlined calls" {
    go_start SPIN debian spin
    run_cgdbg "$SPIN" profile -F 499 --pprof "$BATS_TEST_TMPDIR/cpu.pb.gz" 300ms
    assert_success
    container_kill "$SPIN"
    run --separate-stderr go_run debian tool pprof -traces -lines "$BATS_TEST_TMPDIR/cpu.pb.gz"
    assert_success
    assert_stderr ''
    assert_line 'File: shop'
    assert_line 'Type: cpu'
    assert_line --regexp "^ +main.checkout shop/shop.go:$(line_of go/shop.go '// in checkout') \(inline\)$"
    assert_line --regexp "^ +main.serve shop/shop.go:$(line_of go/shop.go '// in serve')$"
}

# bats test_tags=long
@test "stack lists 100,000 goroutines" {
    go_start CROWD debian crowd
    run_cgdbg "$CROWD" stack --json
    assert_json_equal '[.[] | select(any(.frames[]; .function | startswith("main.crowd.func"))).goroutines[]] | unique | length' 100000
}

# bats test_tags=long
@test "a goroutine that moves while it is read never gets a mixed stack" {
    go_start CHURN debian churn
    for _ in {1..5}; do
        run_cgdbg "$CHURN" stack --json
        assert_json '[.[].goroutines[]?] | length >= 200 and length == (unique | length)'
        assert_json '[.[] | select(.is_cut).goroutines[]?] | length < 10'
        assert_json '[.[] | select((.goroutines | length > 0) and (.is_cut | not)) | [.frames[].function] |
            [map(select(. == "main.left")), map(select(. == "main.right")) | length] + [.[-1]] | select(.[0] + .[1] > 0)] |
            length > 0 and all(.[0] * .[1] == 0 and .[0] <= 21 and .[1] <= 11 and .[2] == "main.churn.func1")'
    done
}

# bats test_tags=long
@test "Go 1.17 gets native frames, and cgdbg says so" {
    go_start OLD 1.17 hang
    check_fallback "$OLD" "$(container_log "$OLD" | sed -n 's/^version go//p')"
}

# bats test_tags=long
@test "the oldest release is read" {
    check_dump 1.18/pie
    check_busy_profile 1.18/pie
}

# bats test_tags=long
@test "the newest release is read" {
    check_dump 1.26/cgo
    check_runtime 1.26/cgo
    check_profiles 1.26/cgo
    check_busy_profile 1.26/cgo
}
