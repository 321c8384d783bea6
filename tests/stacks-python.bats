# covers: stack profile offcputime info

load lib/rig
load lib/programs
load lib/programs/python

setup_file() {
    python_start HUNG debian hang
}

# assert_place GROUPS FUNCTION TEXT: the function's frame is at the line of shop.py that has the text.
assert_place() {
    assert_equal "$(jq -r --arg name "$2" \
        'first(.[0].frames[] | select(.function == $name)) | "\(.language) \(.file):\(.line)"' <<<"$1")" \
        "python /app/shop.py:$(line_of python/shop.py "$3")"
}

# assert_dump CONTAINER [CLASS.]: qualified names came with Python 3.11.
assert_dump() {
    local groups
    run_cgdbg "$1" stack --json
    assert_success

    groups=$(group_with wait_for_payment hang main '<module>')
    assert_place "$groups" wait_for_payment '# waits for the payment'
    assert_place "$groups" hang '# is called by hang'
    assert_place "$groups" main '# runs the mode'
    assert_place "$groups" '<module>' '# starts it all'
    output=$groups assert_json '.[0] | (.is_cut | not) and (.frames[0].function | test("sleep|select"))'

    groups=$(group_with "${2-}reserve" "${2-}__init__" restock)
    assert_place "$groups" "${2-}reserve" '# waits for the lock'
    assert_place "$groups" "${2-}__init__" '# builds a Stock'
    assert_place "$groups" restock '# is the last Stock'

    assert_place "$(group_with café 结账 𠮷)" café '# has a Latin-1 name'
    assert_place "$(group_with orders)" orders '# is in a generator'
    output=$(group_with descend descend) assert_json_equal '[.[0].frames[] | select(.function == "descend")] | length' 301

    # The C library and the extension that call back into Python stay between the two frames.
    output=$(group_with compare_slowly) assert_json '[.[0].frames[].function] |
        .[index("compare_slowly") + 1:index("sort_in_c")] | any(test("qsort")) and any(test("ffi_call"))
        and all(test("PyEval|PyObject") | not)'
}

# The threads of `hang` reach their places soon after it prints `ready`.
all_are_asleep() {
    run_cgdbg "$1" stack --json
    jq -e 'length == 6 and all(.state == "S" and .waits_for == null)' <<<"$output" >/dev/null
}

only_one_waits_for_gil() {
    run_cgdbg "$1" stack --json
    jq -e 'map(select(.waits_for == "the GIL") | [.frames[].function]) |
        length == 1 and (.[0] | index("gil") == null and index("Thread._bootstrap") != null)' <<<"$output" >/dev/null
}

assert_profile() {
    run_cgdbg "$1" profile -F 999 --json 0.5
    assert_success
    assert_samples 90 hot_loop checkout serve "${@:2}"
}

assert_release() {
    python_start SHOP "$1" hang
    wait_until all_are_asleep "$SHOP"
    assert_dump "$SHOP" "${@:2}"
    run_cgdbg "$SHOP" info -v --json
    assert_json_equal '.runtimes[0] | "\(.language) \(.version) \(.problem // "")."' "python $(python_version "$1") ."
    python_start BUSY "$1" spin
    assert_profile "$BUSY" main '<module>'
}

# assert_falls_back RELEASE VERSION PROBLEM: the last two are patterns.
assert_falls_back() {
    python_start SHOP "$1" hang
    run_cgdbg "$SHOP" info -v --json
    assert_json ".runtimes[0] | (.version | test(\"$2\")) and (.problem | test(\"$3\"))"
    run_cgdbg "$SHOP" stack --json
    assert_success
    assert_json '[.[].frames[]] | all(.language != "python") and any(.function == "_PyEval_EvalFrameDefault")'
}

@test "stack gives each Python thread's functions, files and lines" {
    wait_until all_are_asleep "$HUNG"
    assert_dump "$HUNG" Stock.
}

@test "stack reads a paused Python container" {
    wait_until all_are_asleep "$HUNG"
    rig_runc pause "$HUNG"
    defer rig_runc resume "$HUNG"
    assert_dump "$HUNG" Stock.
}

@test "info gives Python's version" {
    run_cgdbg "$HUNG" info -v --json
    assert_json_equal '.runtimes[0] | "\(.language) \(.version)"' "python $(python_version debian)"
}

@test "stack says which thread waits for the GIL" {
    python_start SHOP debian gil
    wait_until only_one_waits_for_gil "$SHOP"
}

@test "profile gives Python's frames in a row, with libraries, allocation and system calls" {
    python_start SHOP debian mixed
    run_cgdbg "$SHOP" profile -F 999 --json 0.5
    assert_success
    assert_samples 95 mixed main '<module>'
    assert_samples 50 descend descend mixed
    assert_json 'any(.stacks[].user; index("deflate") != null and index("deflate") < index("handle"))'
}

@test "profile finds a busy Python thread among 300, and keeps the C frames between its frames" {
    python_start SHOP debian crowd
    assert_profile "$SHOP" compare_busily
    assert_json '.stacks[0].user | .[index("compare_busily"):index("sort_in_c")] | any(test("qsort"))'

    run_cgdbg "$SHOP" stack --json
    group_with serve compare_busily
    output=$(group_with Thread.run) assert_json 'any(.threads | length == 300)'
}

@test "offcputime gives the frames of Python threads that sleep" {
    wait_until all_are_asleep "$HUNG"
    run_cgdbg "$HUNG" offcputime --json 0.2
    assert_success
    assert_json 'any(.stacks[].user; index(["wait_for_payment", "hang", "main", "<module>"]) != null)'
}

@test "stack finds Python's threads without BPF" {
    wait_until all_are_asleep "$HUNG"
    run_cgdbg_without bpf,perfmon,sys_admin "$HUNG" stack --json
    assert_success
    group_with wait_for_payment hang main '<module>'
    group_with café 结账 𠮷
}

@test "profile never names a freed Python function after the one that got its address" {
    python_start SHOP debian churn
    run_cgdbg "$SHOP" profile -F 999 --json 0.5
    assert_success
    assert_samples 20 run_new run_tea
    assert_samples 20 run_new run_jam
    assert_json 'all(.stacks[].user; index(["made_for_tea", "run_new", "run_jam"]) == null and
        index(["made_for_jam", "run_new", "run_tea"]) == null)'
}

@test "profile marks a Python stack that is too deep as cut" {
    python_start SHOP debian deep
    assert_profile "$SHOP" descend descend
    assert_json '.stacks[0] | .is_cut and .user[-1] == "descend"'
}

# bats test_tags=long
@test "Python 3.9, with libpython" {
    assert_release 3.9-shared
}

# bats test_tags=long
@test "Python 3.10" {
    assert_release 3.10
}

# bats test_tags=long
@test "Python 3.12" {
    assert_release 3.12 Stock.
}

# bats test_tags=long
@test "Python 3.13, with libpython" {
    assert_release 3.13-shared Stock.
}

# bats test_tags=long
@test "Python 3.14" {
    assert_release 3.14 Stock.
}

# bats test_tags=long
@test "an older or a newer Python has native frames, and says why" {
    assert_falls_back 3.8 '^3.8.[0-9]+$' '3.9 to 3.14'
    assert_falls_back 3.15 '^3.15.[0-9]+$' '3.9 to 3.14'
}

# bats test_tags=long
@test "a free-threaded Python has native frames, and says why" {
    assert_falls_back 3.14-free-threaded '^3.14' free-threaded
}
