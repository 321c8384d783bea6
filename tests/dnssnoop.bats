#!/usr/bin/env bats
# DNS in dnssnoop and capture, against lookups that the tests make and against tcpdump.
# covers: dnssnoop capture
# shellcheck disable=SC2016,SC2153,SC2154,SC2030,SC2031 # jq's variables; the rig sets the others

load lib/rig
load lib/network
load lib/tracing

setup_file() {
    runc_start SERVER -- dns db.test 10.0.0.7 db.test 10.0.0.8 db.test fd00::7 big.test 10.0.0.9
    runc_start API -- dns own.test 10.0.0.1
    network_join "$API" "$SERVER"
    network_black_hole "$API" 10.8.0.9
}

# ask CONTAINER HOW SERVER TYPE NAME [N] [+ lookup ...]
ask() {
    in_netns "$1" "$WORKLOAD" lookup "${@:2}" + exit
}

stop_and_gather() {
    stop_tracer "$@"
    gather_lines
}

@test "each query is shown once with its result, and not for the container that answers it" {
    start_tracer "$SERVER" dnssnoop --json
    local servers=$tracer
    start_tracer "$API" dnssnoop -x --wait 10m
    local text=$tracer
    start_tracer "$API" dnssnoop --json --wait 10m
    ask "$SERVER" udp 127.0.0.1 A other.test
    ask "$API" udp 10.8.0.2 A db.test + lookup udp fd08::2 AAAA db.test + lookup udp 10.8.0.2 A gone.test + \
        lookup udp 10.8.0.2 A broken.test + lookup udp 10.8.0.2 A big.test + lookup tcp 10.8.0.2 A big.test + \
        lookup split fd08::2 AAAA big.test + lookup udp 127.0.0.1 A own.test + lookup udp ::1 A $'\e[2J.test' + \
        lookup forget 10.8.0.9 A young.test
    stop_and_gather
    assert_json 'map([.name, .type, .server, .protocol, .result, .rcode] + .answers | join(" ")) == [
        "db.test A 10.8.0.2 udp NOERROR NOERROR 10.0.0.7 10.0.0.8", "db.test AAAA fd08::2 udp NOERROR NOERROR fd00::7",
        "gone.test A 10.8.0.2 udp NXDOMAIN NXDOMAIN", "broken.test A 10.8.0.2 udp SERVFAIL SERVFAIL",
        "big.test A 10.8.0.2 udp truncated NOERROR", "big.test A 10.8.0.2 tcp NOERROR NOERROR 10.0.0.9",
        "big.test AAAA fd08::2 tcp NODATA NOERROR", "own.test A 127.0.0.1 udp NOERROR NOERROR 10.0.0.1",
        "\\027[2J.test A ::1 udp NXDOMAIN NXDOMAIN", "young.test A 10.8.0.9 udp pending "]'
    assert_json 'all(.container == $api and .tries == 1 and (.latency_usec == null) == (.rcode == null))' --arg api "$API"
    stop_tracer "$text"
    assert_equal "${#lines[@]}" 4
    assert_line --regexp '^gone\.test +A +10\.8\.0\.2 +NXDOMAIN +[0-9]+\.[0-9]{2} '
    stop_and_gather "$servers"
    assert_json_equal 'map(.name)' '["other.test"]'
}

@test "silence is a timeout, a late answer is still shown, and a closed port is unreachable" {
    runc_start SLOW -- dns db.test 10.0.0.7
    runc_start LONELY --net "$SLOW" -- comm lonely
    start_tracer "$LONELY" dnssnoop --json --wait 200ms
    container_signal "$SLOW" STOP
    ask "$LONELY" forget 127.0.0.1 A db.test
    wait_until tracer_printed 1 timeout
    container_signal "$SLOW" CONT
    wait_until tracer_printed 1 10.0.0.7
    container_kill "$SLOW"
    ask "$LONELY" udp 127.0.0.1 A db.test + lookup udp ::1 A db.test
    stop_and_gather
    assert_json 'map([.result, .rcode, .late, .icmp_error]) == [["timeout", null, false, null],
        ["NOERROR", "NOERROR", true, null], ["unreachable", null, false, "port unreachable"],
        ["unreachable", null, false, "port unreachable"]]'
    assert_json '.[0].waited_usec == 200000, .[1].latency_usec >= 200000'
    assert_regex "$stderr" "shares its network namespace with $SLOW"
}

@test "queries are found behind Docker's rules for 127.0.0.11, and behind a mesh's redirect" {
    runc_start DOCKERED -- dns 40053 db 10.0.0.7
    in_netns "$DOCKERED" nft -f - <<'END'
table ip nat {
    chain output {
        type nat hook output priority -100
        ip daddr 127.0.0.11 meta l4proto { tcp, udp } th dport 53 dnat to 127.0.0.11:40053
        ip daddr 127.0.0.53 udp dport 53 redirect to 40053
    }
    chain postrouting {
        type nat hook postrouting priority 100
    }
}
END
    # The server has no socket for each address, so the route chooses the source of its replies.
    in_netns "$DOCKERED" ip route add local 127.0.0.11 dev lo src 127.0.0.11 table local
    start_tracer "$DOCKERED" dnssnoop --json
    ask "$DOCKERED" udp 127.0.0.11 A db + lookup tcp 127.0.0.11 A db + lookup udp 127.0.0.53 A db
    stop_and_gather
    assert_json 'map([.server, .protocol] + .answers | join(" ")) ==
        ["127.0.0.11 udp 10.0.0.7", "127.0.0.11 tcp 10.0.0.7", "127.0.0.53 udp 10.0.0.7"]'

    spawn CAPTURE "$CGDBG" "$DOCKERED" capture --port 53 -c 2 >"$BATS_TEST_TMPDIR/packets" 2>"$BATS_TEST_TMPDIR/notes"
    wait_until grep -q 'capturing on' "$BATS_TEST_TMPDIR/notes"
    ask "$DOCKERED" udp 127.0.0.11 A db
    wait_until process_gone "$CAPTURE"
    assert_regex "$(<"$BATS_TEST_TMPDIR/packets")" '> 127.0.0.11:40053 .*A\? db.*10\.0\.0\.7'
}

# bats test_tags=long
@test "a query that crosses a bridge is one, and one that is only forwarded is not the router's" {
    runc_start ROUTER -- comm router
    runc_start FAR -- dns db.test 10.0.0.7
    runc_start NEAR -- comm near
    network_join "$NEAR" "$ROUTER"
    in_netns "$ROUTER" sysctl -qw net.ipv4.ip_forward=1
    in_netns "$ROUTER" ip -batch - <<END
link add br0 type bridge
link add port0 type veth peer name eth0 netns $(container_pid "$FAR")
link set port0 master br0 up
address add 10.9.0.1/24 dev br0
link set br0 up
END
    in_netns "$FAR" ip -batch - <<<$'address add 10.9.0.2/24 dev eth0\nlink set eth0 up\nroute add default via 10.9.0.1'
    in_netns "$NEAR" ip route add default via 10.8.0.2
    start_tracer dnssnoop --json
    ask "$NEAR" udp 10.9.0.2 A near.test
    ask "$ROUTER" udp 10.9.0.2 A db.test + lookup split 10.9.0.2 A db.test
    stop_and_gather
    assert_json 'map(select(.server == "10.9.0.2") | [.container, .name, .tries]) | sort ==
        ([[$near, "near.test", 1], [$router, "db.test", 1], [$router, "db.test", 1]] | sort)' \
        --arg near "$NEAR" --arg router "$ROUTER"
}

holds_sockets() {
    (($(find "/proc/$tracer/fd" -lname 'socket:*' | wc -l) == $1))
}

# bats test_tags=long
@test "the socket goes with its container, and a restarted one gets another" {
    runc_start BRIEF -- dns db.test 10.0.0.7
    start_tracer "$BRIEF" dnssnoop --json
    local before
    before=$(find "/proc/$tracer/fd" -lname 'socket:*' | wc -l)
    container_kill "$BRIEF"
    wait_until holds_sockets $((before - 1))
    runc_restart "$BRIEF"
    wait_until grep -qE '^[0-9a-f]+ +[0-9]+ +2 +0003 ' "/proc/$(container_pid "$BRIEF")/net/packet"
    ask "$BRIEF" udp 127.0.0.1 A db.test
    stop_and_gather
    assert_json 'map([.container, .result]) == [[$name, "NOERROR"]]' --arg name "$BRIEF"
}

@test "a container's first lookup is caught, although it exits at once" {
    runc_start HASTY -- comm hasty
    container_kill "$HASTY"
    start_tracer "$HASTY" dnssnoop --json
    rig_runc delete --force "$HASTY"
    # The hook holds the start, before runc has a record, until the socket is there.
    local wait='pid=$(jq .pid); until grep -q " 0003 " /proc/$pid/net/packet; do sleep 0.01; done'
    runc_start HASTY --name "$HASTY" --no-wait \
        --jq ".hooks.createRuntime = [{path: \"/bin/sh\", args: [\"sh\", \"-c\", $(jq -R . <<<"$wait")], timeout: 10}]" \
        -- lookup udp 127.0.0.1 A first.test + exit
    wait_until tracer_printed 1 first.test
    stop_and_gather
    assert_json 'map([.container, .result]) == [[$name, "unreachable"]]' --arg name "$HASTY"
}

# bats test_tags=long
@test "lost packets are counted, and no query is called unanswered for them" {
    start_tracer "$API" dnssnoop --json --wait 1ms
    kill -STOP "$tracer"
    ask "$API" forget 10.8.0.9 A hidden.test + lookup udp 127.0.0.1 A own.test 8000
    kill -CONT "$tracer"
    stop_tracer
    assert_regex "$stderr" ' [1-9][0-9]* lost'
    assert_regex "${lines[0]}$(grep hidden <<<"$output")" '"name":"hidden.test".*"result":"unknown"'
    assert_equal "$(grep -c '"timeout"' <<<"$output")" 0
}

@test "capture decodes DNS and prints text as tcpdump does, and dnssnoop has tcpdump's latency" {
    local log=$BATS_TEST_TMPDIR/log name jobs=() theirs
    for name in text pcap; do
        # shellcheck disable=SC2046 # two words
        start_job "$log.$name" "$API" capture --port 53 $([[ $name == text ]] && echo -A || echo -w -)
        jobs+=("$JOB")
        wait_until grep -qs 'capturing on' "$log.$name.err"
    done
    start_tracer "$API" dnssnoop --json
    ask "$API" udp 10.8.0.2 A db.test + lookup udp fd08::2 AAAA db.test + lookup udp 10.8.0.2 A gone.test + \
        lookup udp 10.8.0.2 A big.test + lookup tcp 10.8.0.2 A big.test
    for JOB in "${jobs[@]}"; do
        job_status INT
    done
    theirs=$(tcpdump -Z root -n -tt -r - <"$log.pcap.out" 2>/dev/null | grep -E '\([0-9]+\)$')
    assert_equal "$(wc -l <<<"$theirs")" 10
    assert_same "$(sed -nE 's/^[0-9].* (46[0-9]{2}[^0-9].*[?/].*) length [0-9]+$/\1/p' "$log.text.out")" \
        "$(sed -E 's/.* (46[0-9]{2}[^0-9].*[?/].*) \([0-9]+\)$/\1/' <<<"$theirs")"
    # The first query, from its id on.
    assert_equal "$(grep '^    ' "$log.text.out" | grep -m1 -o '.\{13\}db\.test.*')" \
        "$(tcpdump -Z root -nqA -r - <"$log.pcap.out" 2>/dev/null | grep -m1 -o '.\{13\}db\.test.*')"
    stop_and_gather
    # Each socket's copy of an incoming packet has one time, and of an outgoing one nearly so.
    assert_json 'length == 5, (.[0].latency_usec - $usec | fabs < 50)' \
        --argjson usec "$(awk '{ sub(/\./, "", $1) } NR == 2 { print $1 - first } { first = $1 }' <<<"$theirs")"
    run "$CGDBG" "$API" capture -A -w -
    assert_failure 2
}
