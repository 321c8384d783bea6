#!/usr/bin/env bats
# covers: bundle compare why

load lib/rig

setup_file() {
    runc_start API --memory 64M --env TOKEN=environment-secret -- zombies 6 + \
        tcp-pairs 127.0.0.1 80 2 + comm --password=argument-secret + comm api + await + alloc 20 + fork 1 comm late
    export FIRST=$BATS_FILE_TMPDIR/first.json
    (umask 0 && "$CGDBG" "$API" bundle -o "$FIRST" 0.2 >/dev/null)
}

@test "a bundle is private, versioned and whole, and holds no secret" {
    assert_equal "$(stat -c %a "$FIRST")" 600
    output=$(<"$FIRST")
    refute_output --partial -secret
    assert_json ".format == \"cgdbg-bundle\", .version == 1, .identity.name == \"$API\",
        any(.findings[]; .code == \"zombies\"), (.after |
            .memory.levels[0].limit_bytes == 67108864, (.processes | length) == 7,
            (.processes[0].command | test(\"--password=[*]{3}\")), (.network.sockets | length) == 5,
            any(.mounts[]; .point == \"/\"), (.files | length) >= 3)"
}

@test "why --from gives the saved findings, without root, also after an editor re-saved it" {
    local saved
    saved=$(jq -c .findings "$FIRST")
    { printf '\xef\xbb\xbf' && jq -S . "$FIRST" | sed 's/$/\r/'; } >"$BATS_TEST_TMPDIR/edited.json"
    run_cgdbg_as_nobody why --json --from - <"$BATS_TEST_TMPDIR/edited.json"
    assert_failure 1
    assert_json_equal '.findings | tojson' "$saved"
}

@test "a bundle opens when it is gzipped, or in UTF-16" {
    cd "$BATS_TEST_TMPDIR"
    jq '.identity.name = "caf\u00e9-\ud83d\ude00"' "$FIRST" >plain
    gzip <plain >gzipped
    iconv -f UTF-8 -t UTF-16 plain >marked
    iconv -f UTF-8 -t UTF-16BE plain >unmarked
    local file
    for file in gzipped marked unmarked; do
        assert_same "$("$CGDBG" why --json --from $file)" "$("$CGDBG" why --json --from plain)"
    done
}

@test "a lack of memory is not blamed on the bundle" {
    if grep -qa __asan_init "$CGDBG"; then skip 'ASan cannot start under ulimit -v'; fi
    jq -c '.after.files = [range(150000) | {pid: 1, fd: ., name: "/a/file"}]' "$FIRST" >"$BATS_TEST_TMPDIR/large"
    run_cgdbg why --from "$BATS_TEST_TMPDIR/large"
    assert_failure 1
    run_command prlimit --as=$((70 << 20)) "$CGDBG" why --from "$BATS_TEST_TMPDIR/large"
    assert_error 4 'out of memory'
}

@test "a cut-off, foreign, damaged, oversized or newer file gets one clear line" {
    cd "$BATS_TEST_TMPDIR"
    head -c 2000 "$FIRST" >cut-off
    echo '{"kind": "Pod"}' >foreign
    jq 'del(.after.cpu.problem)' "$FIRST" >damaged
    truncate -s 2G oversized
    jq '.version = 2' "$FIRST" >newer
    gzip <"$FIRST" | head -c 500 >cut-gzip
    tar cf archive foreign
    jq -c '.padding = [range(300000) | 0]' "$FIRST" >padded
    local case
    for case in "cut-gzip:gzip data is cut off" "archive:a tar file; unpack it" "padded:more than one value" \
        "cut-off:cut off" "foreign:not a bundle" "damaged:after: cpu: 'problem' is missing" \
        "oversized:larger than" "newer:use a newer cgdbg" "absent:No such file"; do
        run_cgdbg why --from "${case%%:*}"
        assert_error 4 "${case#*:}"
    done
}

@test "compare shows what changed" {
    container_resume "$API"
    "$CGDBG" "$API" bundle -o - 0.1 >"$BATS_TEST_TMPDIR/second.json"
    run_cgdbg compare "$FIRST" "$BATS_TEST_TMPDIR/second.json" --json
    assert_json '.same_run, any(.changes[]; (.key | endswith(".comm")) and .b == "late"),
        all(.changes[]; .key | test("^network.sockets|^findings.zombies") | not)'
    assert_near "$(json '.changes[] | select(.key == "memory.anon_bytes") | .b - .a')" $((20 << 20)) 5%
    run_cgdbg compare "$FIRST" "$FIRST"
    assert_line "Nothing changed."
}

@test "compare shows limits first and in units, and small changes only with --all" {
    cd "$BATS_TEST_TMPDIR"
    # shellcheck disable=SC2016 # jq's variables
    local figures='.after |= (.memory.anon_bytes = $anon | .memory.file_bytes = $size | .pids.limit = $pids
        | .mounts = [{point: "/etc/hosts", problem: null, used_bytes: $size}])'
    jq --argjson anon $((1 << 30)) --argjson size $((1 << 20)) --argjson pids 500 "$figures" "$FIRST" >a.json
    jq --argjson anon $((1 << 30 | 4096)) --argjson size $((9 << 20)) --argjson pids 400 "$figures" "$FIRST" >b.json
    run_cgdbg compare a.json b.json
    assert_line --index 3 --regexp '^pids.limit +500 +400 +-100$'
    assert_line --index 4 --regexp '^memory.file_bytes +1MiB +9MiB +\+8MiB$'
    assert_line --index 5 -- '--all shows 2 minor changes.'
    run_cgdbg compare a.json b.json --all
    assert_line --regexp '^memory.anon_bytes +1GiB +1GiB +\+4KiB$'
    assert_line --partial 'mounts[/etc/hosts].used_bytes'
}

@test "with no -o it names the file itself, and a bad path fails before the window" {
    mkdir "$BATS_TEST_TMPDIR/here"
    cd "$BATS_TEST_TMPDIR/here"
    run_cgdbg "$API" bundle 0.1
    assert_success
    assert_same "$output" "$(ls -A)"
    assert_equal "$(jq -r .identity.name "$output")" "$API"
    run_cgdbg "$API" bundle -o missing/file 1h
    assert_error 4 "No such file"
}

@test "a version 1 bundle opens whole" {
    local file=$REPO/tests/fixtures/bundles/version-1.json
    run_cgdbg why --from "$file" --json
    assert_failure 1
    assert_json_equal '[.findings[].code] | tojson' "$(jq -c '[.findings[].code]' "$file")"
    assert_json_equal '.checked | tojson' "$(jq -c .checked "$file")"
}

@test "compare takes the worst of two findings of one code" {
    cd "$BATS_TEST_TMPDIR"
    jq '.after.mounts = ([[96, 4], [100, 0]] | to_entries | map({point: "/\(.key)", problem: null, device: .key,
        used_bytes: .value[0], available_bytes: .value[1]})) | .after.memory.oom_kills = 1 | .before.memory.oom_kills = 1' \
        "$FIRST" >full.json
    run_cgdbg compare "$FIRST" full.json --json
    assert_json '.changes[] | select(.key == "findings.fs_full") | .b == "critical"'
}

@test "compare does not call it a change that an older bundle lacks a figure" {
    jq 'del(.before, .after | .memory.working_set_bytes, .cpu.cpuset)' "$FIRST" >"$BATS_TEST_TMPDIR/older.json"
    run_cgdbg compare "$BATS_TEST_TMPDIR/older.json" "$FIRST"
    assert_line "Nothing changed."
}
