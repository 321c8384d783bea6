# capture, with tcpdump as the reader of its files and the judge of its filter.
# covers: capture
# shellcheck disable=SC2154,SC2030,SC2031 # bats' `run` sets stderr; each test sets its own JOB and LOG
load lib/rig
load lib/network

setup_file() {
    runc_start SERVER -- echo 7 + echo 8
    runc_start API -- echo 7
    network_join "$API" "$SERVER"
}

setup() {
    LOG=$BATS_TEST_TMPDIR/log
    PCAP=$BATS_TEST_TMPDIR/out.pcap
}

# start_capture CONTAINER OPTION...
start_capture() {
    start_job "$LOG" "$1" capture "${@:2}"
    wait_until grep -qs 'capturing on' "$LOG.err"
}

# send tcp|udp ADDRESS PORT [TEXT]: from the client's namespace, and waits for the echo.
send() {
    # shellcheck disable=SC2016
    in_netns "$API" bash -c 'exec 5<>"/dev/$1/$2/$3" && echo "$4" >&5 && head -n1 <&5' - \
        "$1" "$2" "$3" "${4:-hello}" >/dev/null
}

# Debian's tcpdump changes to a user of its own, which a guest lacks.
read_pcap() {
    tcpdump -Z root -n -r - "${@:2}" <"$1" 2>/dev/null
}

# bats test_tags=guest-v2
@test "a loopback packet appears once, in a private file that is whole after Ctrl-C" {
    umask 0
    start_capture "$API" --port 7 -w "$PCAP"
    send udp 127.0.0.1 7 marker
    job_status INT
    assert_equal "$status" 0
    assert_equal "$(stat -c %a "$PCAP")" 600
    run read_pcap "$PCAP" -A
    assert_success
    assert_equal "$(grep -c 'UDP, length 7' <<<"$output") $(grep -c marker <<<"$output")" '2 2'
    assert_regex "$(<"$LOG.err")" '2 packets captured, 0 dropped'
}

@test "when the disk fills, the whole packets so far are kept" {
    local disk=$BATS_TEST_TMPDIR/disk
    mkdir "$disk"
    mount -t tmpfs -o size=4K small "$disk"
    defer umount "$disk"
    start_capture "$API" -i lo --port 7 -w "$disk/out.pcap"
    send udp 127.0.0.1 7 "$(printf '%01200d' 7)"
    send udp 127.0.0.1 7 "$(printf '%01200d' 7)"
    job_status
    assert_equal "$status" 4
    assert_regex "$(<"$LOG.err")" "3 packets captured.*$disk/out.pcap: No space left"
    run read_pcap "$disk/out.pcap"
    assert_success
    assert_equal "${#lines[@]}" 3
}

@test "the kernel's filter keeps what tcpdump's expression keeps" {
    local cases=('--port 7|port 7' '--host 10.8.0.2|host 10.8.0.2' '--host fd08::2|host fd08::2'
        '--host 10.8.0.0/30 --port 8|net 10.8.0.0/30 and port 8' '--host fd00::/12|net fd00::/12')
    local i jobs=()
    for i in "${!cases[@]}"; do
        # shellcheck disable=SC2086
        start_capture "$API" -w "$PCAP.$i" ${cases[i]%|*}
        jobs+=("$JOB")
    done
    start_capture "$API" -w "$PCAP"
    in_netns "$API" ip neighbour flush all
    for i in 10.8.0.2 fd08::2; do
        send udp "$i" 7
        send udp "$i" 8
    done
    send udp 127.0.0.1 7
    # The later fragments of this one have no ports.
    send udp 10.8.0.2 7 "$(printf '%03000d' 7)"
    for JOB in "$JOB" "${jobs[@]}"; do
        job_status INT
        assert_equal "$status" 0
    done
    for i in "${!cases[@]}"; do
        run read_pcap "$PCAP.$i" -t
        assert_success
        assert_same "$output" "$(read_pcap "$PCAP" -t "${cases[i]#*|}")"
    done
    assert_regex "$(read_pcap "$PCAP.1")" ARP
}

@test "a line a packet, with the numbers that tcpdump reads" {
    start_capture "$API" -i eth0 --port 8 -c 4 -w -
    local pcap_job=$JOB pcap=$LOG.out
    LOG=$LOG.text
    start_capture "$API" -i eth0 --port 8 -c 4
    send tcp 10.8.0.2 8
    job_status
    assert_equal "$status" 0
    JOB=$pcap_job job_status
    assert_equal "$status" 0
    run read_pcap "$pcap" -S
    assert_equal "${#lines[@]}" 4
    assert_regex "${lines[0]}" '^([0-9:.]+) IP 10.8.0.1.([0-9]+) > 10.8.0.2.8: Flags \[S], seq ([0-9]+), win ([0-9]+)'
    [[ ${lines[0]} =~ 10.8.0.1.([0-9]+).*seq\ ([0-9]+),\ win\ ([0-9]+) ]]
    local expected="eth0  out TCP 10.8.0.1:${BASH_REMATCH[1]} > 10.8.0.2:8 [S] seq ${BASH_REMATCH[2]} ack 0 win ${BASH_REMATCH[3]} length 0"
    run cat "$LOG.out"
    assert_equal "${lines[0]#* }" "$expected"
    assert_line --index 1 --regexp ' in  TCP 10.8.0.2:8 > .* \[S\.]'
    assert_line --index 3 --regexp '\[P\.] .* length 6$'
}

@test "-s cuts each packet and keeps its real length; --json is a line a packet" {
    start_capture "$API" -i lo -s 60 --port 7 -c 1 -w "$PCAP"
    send udp 127.0.0.1 7 "$(printf '%0999d' 0)"
    job_status
    assert_equal "$(stat -c %s "$PCAP")" $((24 + 16 + 60))
    assert_regex "$(read_pcap "$PCAP" -e)" 'length 1042: .*UDP, length 1000'
    start_capture "$API" --port 7 -c 1 --json
    send udp fd08::2 7
    job_status
    output=$(<"$LOG.out")
    assert_json_equal '[.interface, .direction, .protocol, .destination_address, .destination_port, .payload_bytes]' \
        '["eth0","out","UDP","fd08::2",7,6]'
}

@test "every packet is either captured or counted as dropped" {
    runc_start SINK -- udp-listen 127.0.0.1 9
    start_capture "$SINK" --port 9 -w "$PCAP"
    kill -STOP "$JOB"
    in_netns "$SINK" bash -c 'dd if=/dev/zero bs=60000 count=600 status=none >/dev/udp/127.0.0.1/9'
    kill -CONT "$JOB"
    job_status INT
    [[ $(<"$LOG.err") =~ ([0-9]+)\ packets\ captured,\ ([1-9][0-9]*)\ dropped ]]
    local captured=${BASH_REMATCH[1]} dropped=${BASH_REMATCH[2]}
    assert_equal $((captured + dropped)) 600
    assert_equal "$(read_pcap "$PCAP" | wc -l)" "$captured"
}

@test "the file is kept when the container dies, with status 3" {
    runc_start BRIEF -- await + tcp-pairs 127.0.0.1 80
    start_capture "$BRIEF" -w "$PCAP"
    container_resume "$BRIEF"
    container_kill "$BRIEF"
    job_status
    assert_equal "$status" 3
    assert_regex "$(read_pcap "$PCAP")" 'Flags \[S]'
}

@test "bad input gets one line, and an old file is left alone" {
    echo old >"$PCAP"
    run_cgdbg "$API" capture -i eth9 -w "$PCAP"
    assert_error 1 "'eth9' does not exist"
    assert_equal "$(<"$PCAP")" old
    run_cgdbg "$API" capture --host db
    assert_error 2 "not 'db'"
    run_cgdbg "$API" capture --port 1 --port 2
    assert_error 2 'one --port'
    run_cgdbg "$API" capture -w "$BATS_TEST_TMPDIR"
    assert_error 2 'not a regular file'
    run_cgdbg_without net_raw "$API" capture
    assert_error 4 CAP_NET_RAW
}
