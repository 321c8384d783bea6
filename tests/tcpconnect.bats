#!/usr/bin/env bats
# Outgoing connections with known fates, and the TCP tracers against the kernel's own counters.
# covers: tcpconnect tcpretrans
# shellcheck disable=SC2016,SC2153,SC2154 # jq's variables; the rig sets the others

load lib/rig
load lib/applets
load lib/tracing

# link_containers A B: a veth pair, with 10.9.0.1 in A and 10.9.0.2 in B.
link_containers() {
    in_netns "$1" ip link add near type veth peer name far netns "$(container_pid "$2")"
    in_netns "$1" ip -batch - <<<$'address add 10.9.0.1/24 dev near\nlink set near up'
    in_netns "$2" ip -batch - <<<$'address add 10.9.0.2/24 dev far\nlink set far up'
}

@test "each attempt has one row with its result, and another container's have none" {
    runc_start OTHER -- await + dial 127.0.0.1 9 block
    runc_start API --cap NET_ADMIN -- tcp-listen :: 80 + tcp-silent 81 + dial 127.0.0.1 81 leave + await + \
        dial 127.0.0.1 80 block + dial ::1 80 poll + dial 127.0.0.1 82 block + dial ::ffff:127.0.0.1 83 poll + \
        dial 127.0.0.1 81 give-up + dial 127.0.0.1 81 expire + dial 10.1.2.3 84 poll + dial 127.0.0.1 81 leave
    start_tracer "$API" tcpconnect --json
    container_resume "$OTHER"
    container_resume "$API"
    stop_tracer
    gather_lines
    assert_json_equal '.[] | "\(.peer_address) \(.peer_port) \(.result) \(.error)"' '127.0.0.1 80 connected null
::1 80 connected null
127.0.0.1 82 refused ECONNREFUSED
127.0.0.1 83 refused ECONNREFUSED
127.0.0.1 81 timeout null
127.0.0.1 81 timeout ETIMEDOUT
10.1.2.3 84 unreachable ENETUNREACH
127.0.0.1 81 pending null
127.0.0.1 81 pending null'
    assert_json 'all(.pid == 1), .[4].latency_usec >= 50000, .[0].latency_usec > 0, .[0].local_port > 0,
        .[6].local_port == null, (.[7:] | map(.latency_usec == null) | sort == [false, true])'
    assert_json 'map(.peer_container) | .[0] == $name, .[6] == null' --arg name "$API"
}

@test "an attempt that fails within the call has the call's error" {
    runc_start API -- tcp-listen 127.0.0.1 80 + await + dial 127.0.0.1 80 twice
    start_tracer "$API" tcpconnect --json
    container_resume "$API"
    stop_tracer
    gather_lines
    assert_json_equal 'map([.result, .error])' '[["connected",null],["unreachable","EADDRNOTAVAIL"]]'
}

@test "a peer is named by its container, in another network or in the same, and by its lookup" {
    local files=$BATS_TEST_TMPDIR/files
    mkdir -p "$files/etc"
    echo 'nameserver 10.9.0.2' >"$files/etc/resolv.conf"
    runc_start DB -- tcp-listen 0.0.0.0 5432 + await + dns db.example 10.9.0.2
    runc_start API --files "$files" -- await + dial 10.9.0.2 5432 block + dial 10.9.0.2 5433 block + \
        dial 127.0.0.1 15000 block + dial 127.0.0.1 15001 block + dial 10.9.0.77 80 leave
    runc_start SIDECAR --net "$API" -- tcp-listen 0.0.0.0 15000
    link_containers "$API" "$DB"
    container_resume "$DB"
    start_tracer "$API" tcpconnect
    text_tracer=$tracer
    start_tracer "$API" tcpconnect --json
    # A lookup that comes later must not name an earlier attempt.
    kill -STOP "$tracer"
    exec_for_test "$API" dial 10.9.0.2 5431 block
    run_cgdbg "$API" nslookup db.example
    kill -CONT "$tracer"
    container_resume "$API"
    stop_tracer
    gather_lines
    assert_json '.[0] | .peer_port == 5431, .peer_name == null'
    output=$(json '.[1:]')
    assert_json '.[:4] | map([.result, .peer_container, .peer_name]) == [["connected", $db, "db.example"],
        ["refused", $db, "db.example"], ["connected", $sidecar, null], ["refused", null, null]]' \
        --arg db "$DB" --arg sidecar "$SIDECAR"
    assert_json '.[4] | .peer_container == null, (.result | IN("pending", "unreachable"))'
    stop_tracer "$text_tracer"
    assert_line --regexp "^1 +workload +10.9.0.2:5433 +refused +[0-9.]+ db.example, container $DB$"
}

@test "a connection to an MPTCP listener that is older than the trace has its owner" {
    [[ -e /proc/sys/net/mptcp/enabled ]] || skip 'this kernel has no MPTCP'
    runc_start API -- mptcp + tcp-sink 80
    runc_start CLIENT --net "$API" -- idle
    # The client never gets the server's SYN-ACK, so the server sends it again.
    in_netns "$API" nft 'add table inet t; add chain inet t c { type filter hook input priority 0; };
        add rule inet t c tcp sport 80 drop'
    start_tracer "$API" tcpretrans --json
    exec_for_test "$CLIENT" dial 127.0.0.1 80 leave
    wait_until tracer_printed 1 SYN_RECV
    stop_tracer
    gather_lines
    assert_json 'all(.pid == 1 and .local_port == 80)'
}

@test "tcpretrans leaves out a try that the kernel could not send" {
    runc_start API --cap NET_ADMIN -- await + tcp-unheard 90
    start_tracer "$API" tcpretrans --json
    container_resume "$API"
    in_netns "$API" nft 'add table inet t; add chain inet t c { type filter hook output priority 0; };
        add rule inet t c tcp dport 90 drop'
    has_failed_twice() { (($(in_netns "$API" nstat -asz TcpExtTCPRetransFail | awk 'END { print $2 }') >= 2)); }
    wait_until has_failed_twice
    stop_tracer
    local tried failed
    read -r tried failed < <(in_netns "$API" nstat -asz TcpRetransSegs TcpExtTCPRetransFail | awk 'NR > 1 { print $2 }' | xargs)
    # The kernel counts a try before it sends it.
    assert_equal "$(grep -c . <<<"$output")" $((tried - failed))
}
