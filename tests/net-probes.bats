# nslookup, nc and nstat, against servers in a second container.
# covers: nc nslookup nstat
# shellcheck disable=SC2154 # bats' `run` sets stderr
load lib/rig
load lib/network

setup_file() {
    runc_start SERVER -- echo 7 + udp-listen :: 9 + dns db.svc.test 10.8.0.2 db.svc.test fd08::2 \
        a.b.test 10.8.0.3 big.test 10.8.0.4
    runc_start API -- comm api
    network_join "$API" "$SERVER"
    network_black_hole "$API" 10.8.0.99
    mkdir -p "$(container_rootfs "$API")/etc"
}

setup() {
    ETC=$(container_rootfs "$API")/etc
    rm -f "$ETC/hosts" "$ETC/resolv.conf"
    printf '%s\n' 'nameserver 10.8.0.2' 'search ns.svc.test svc.test' 'options ndots:2' >"$ETC/resolv.conf"
    QUERIES_BEFORE=$(container_log "$SERVER" | wc -l)
}

# What the server has been asked during this test.
queries_seen() {
    container_log "$SERVER" | tail -n "+$((QUERIES_BEFORE + 1))" | cut -d' ' -f2-
}

@test "nslookup shows each query that the search list causes" {
    run_cgdbg "$API" nslookup db --json
    assert_success
    assert_json_equal '.queries[] | "\(.name) \(.type)"' "$(queries_seen)"
    assert_json_equal '[.queries[].status, .name, .addresses[]] | join(" ")' \
        'NXDOMAIN NXDOMAIN NOERROR NOERROR db.svc.test 10.8.0.2 fd08::2'
    run_cgdbg "$API" nslookup db
    assert_line --regexp '^db.ns.svc.test +A +10.8.0.2 +[0-9.]+(us|ms|s) +NXDOMAIN$'
    assert_line 'Address:  fd08::2'
}

@test "nslookup asks for the names that glibc asks for, in its order" {
    local name ours
    for name in a.b.test b.test none.test. x.y.z broken; do
        setup
        run_cgdbg "$API" nslookup "$name"
        ours=$(queries_seen | cut -d' ' -f1 | uniq)
        setup
        # shellcheck disable=SC2016
        run in_netns "$API" unshare --mount sh -c \
            'mount --bind "$1" /etc/resolv.conf && getent -s dns ahostsv4 "$2"' - "$ETC/resolv.conf" "$name"
        # The server knows only the first name. getent's status for an unknown one is 2.
        assert_equal "$status" "$([[ $name == a.b.test ]] && echo 0 || echo 2)"
        assert_same "$ours" "$(queries_seen | cut -d' ' -f1 | uniq)"
    done
}

@test "nslookup takes the container's hosts file first, and a named server instead" {
    echo '10.8.0.77 other DB.svc.test # comment' >"$ETC/hosts"
    run_cgdbg "$API" nslookup db.svc.test --json
    assert_json_equal '[.source, .addresses, .queries]' '["hosts",["10.8.0.77"],[]]'
    run_cgdbg "$API" nslookup 10.8.0.77
    assert_line 'Name:     other'
    run_cgdbg "$API" nslookup db.svc.test 'fe80::2%eth0' --json
    assert_json_equal '[.source, .addresses[0], .queries[0].server]' '["dns","10.8.0.2","fe80::2"]'
    run_cgdbg "$API" nslookup 10.8.0.5
    assert_failure 1
    assert_line --regexp '^5.0.8.10.in-addr.arpa +PTR .*NXDOMAIN'
}

@test "nslookup tells a silent server from a closed one, and goes on to the next" {
    printf 'nameserver %s\n' 10.8.0.99 127.0.0.1 10.8.0.2 >"$ETC/resolv.conf"
    run_cgdbg "$API" nslookup -w 300ms big.test --json
    assert_json_equal '[.queries[] | .status] | join(" ")' 'timeout unreachable NOERROR NODATA'
    assert_json '.addresses == ["10.8.0.4"] and .queries[0].elapsed_usec >= 300000'
}

@test "nslookup fails with the reason, and never falls back on the host's files" {
    run_cgdbg "$API" nslookup broken
    assert_failure 1
    assert_stderr --partial "cannot resolve 'broken': SERVFAIL"
    rm "$ETC/resolv.conf"
    run_cgdbg "$API" nslookup localhost
    assert_failure 1
    assert_line 'Server:   127.0.0.1 (it has no /etc/resolv.conf)'
    mkfifo "$ETC/resolv.conf"
    run_cgdbg "$API" nslookup db
    assert_error 4 'not a regular file'
}

@test "nc -z tells the outcomes apart" {
    local expected words pattern
    while IFS='|' read -r expected words pattern; do
        # shellcheck disable=SC2086
        run_cgdbg "$API" nc $words
        assert_output --regexp "$pattern"
        assert_equal "$status" "$expected"
    done <<'END'
0|-zv db 7|^10.8.0.2:7 \(tcp\): connected in [0-9]
0|-z fe80::2%eth0 7|connected in
1|-z fd08::2 8|^\[fd08::2]:8 \(tcp\): refused after
1|-z -w 0.2 10.8.0.99 7|timed out after
1|-z 10.9.9.9 7|unreachable after .*Network is unreachable
0|-zu 10.8.0.2 7|\(udp\): answered in
1|-zu 10.8.0.2 8|refused
1|-zu -w 0.2 10.8.0.2 9|no answer
END
}

@test "nc -z --json gives a line for each address tried" {
    run_cgdbg "$API" nc -z db 8 --json
    assert_failure 1
    assert_json_equal '"\(.address) \(.result)"' $'10.8.0.2 refused\nfd08::2 refused'
}

@test "nc relays every byte, and closes only its own half" {
    local data=$BATS_TEST_TMPDIR/data
    head -c 5000000 /dev/urandom >"$data"
    "$CGDBG" "$API" nc 10.8.0.2 7 <"$data" >"$data.back"
    echo '5000000 bytes' | cat "$data" - | cmp - "$data.back"
    run_cgdbg "$API" nc -u -w 0.3 10.8.0.2 7 <<<ping
    assert_success
    assert_output ping
    run_cgdbg "$API" nc 10.8.0.2 8 </dev/null
    assert_error 1 refused
}

@test "nc escapes what a server sends to a terminal" {
    printf 'one\r\n\033[2Jtwo\n' >"$BATS_TEST_TMPDIR/in"
    # shellcheck disable=SC2016
    term_start sh -c '"$1" "$2" nc 10.8.0.2 7 <"$3"; read -r _' - "$CGDBG" "$API" "$BATS_TEST_TMPDIR/in"
    term_wait '13 bytes'
    run term_screen
    assert_line --index 0 one
    assert_line --index 1 '\x1b[2Jtwo'
}

@test "nc refuses bad input" {
    run_cgdbg "$API" nc -z db 70000
    assert_error 2 "not '70000'"
    run_cgdbg "$API" nc -z nowhere 80
    assert_error 1 "cannot resolve 'nowhere' (NXDOMAIN)"
    run_cgdbg "$API" nc -l db 80
    assert_error 2 "unknown option '-l'"
}

@test "nstat gives iproute2's counters, and conntrack's use" {
    runc_start BUSY -- tcp-overflow 80 3
    run_cgdbg "$BUSY" nstat --json
    local theirs
    theirs=$(in_netns "$BUSY" nstat -asz | awk 'NR > 1 { print $1, $2 }')
    assert_same "$(json '.lifetime | to_entries[] | "\(.key) \(.value)"' | grep -Fxf - <(echo "$theirs"))" "$theirs"
    assert_json_equal .lifetime.TcpExtListenOverflows 3
    if [[ -e /proc/sys/net/netfilter/nf_conntrack_max ]]; then
        assert_json_equal '"\(.conntrack.count)\n\(.conntrack.max)"' \
            "$(in_netns "$BUSY" cat /proc/sys/net/netfilter/nf_conntrack_{count,max})"
    else
        assert_json '.conntrack == null'
    fi
    run_cgdbg "$BUSY" nstat
    assert_line --index 1 --regexp '^TcpRetransSegs '
    assert_line --index 4 --regexp '^TcpExtListenOverflows +3 '
}

@test "nstat DURATION counts only its window, and Ctrl-C prints what it has" {
    runc_start BUSY -- tcp-overflow 80 3 + await + tcp-overflow 81 5
    start_job "$BATS_TEST_TMPDIR/log" "$BUSY" nstat 10m --json
    wait_until grep -q poll "/proc/$JOB/wchan"
    container_resume "$BUSY"
    job_status INT
    assert_equal "$status" 0
    output=$(<"$BATS_TEST_TMPDIR/log.out")
    assert_json_equal '[.lifetime, .window | .TcpExtListenOverflows]' '[8,5]'
}
