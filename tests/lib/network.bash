# A network namespace with something of everything in it, and comparisons with iproute2 there.
# shellcheck disable=SC2034 # the tests read status

# network_furnish CONTAINER: a veth pair, a bridge, addresses, three tables, neighbours and rules.
# Both ends of the pair are inside, and nothing in it sends a packet unasked.
network_furnish() {
    in_netns "$1" sysctl -qw net.ipv6.conf.default.addr_gen_mode=1
    in_netns "$1" ip -batch - <<'END'
link add br0 type bridge mcast_snooping 0
link add v0 type veth peer name v1
link add idle0 type veth peer name idle1
link set v1 master br0
link set v0 alias front mtu 1400
link property add dev v0 altname front0
link set br0 up
link set v0 up
link set v1 up
link set idle0 up
address add 10.7.0.1/24 brd + dev v0
address add 10.7.0.2/24 dev v0 label v0:x
address add 10.6.0.1 peer 10.6.0.2 dev br0 metric 9
address add 10.5.0.1/24 dev idle0 valid_lft 900 preferred_lft 0
address add fd00::1/64 dev v0 nodad
address add fe80::1/64 dev v0 nodad noprefixroute
route add default via 10.7.0.9
route add 10.9.0.0/16 nexthop via 10.7.0.8 nexthop via 10.7.0.7 weight 3
route add 10.8.0.0/16 via 10.7.0.8 mtu lock 1300 initcwnd 20 rto_min 50ms congctl reno table 7
route add 10.4.0.0/16 via inet6 fd00::9 dev v0 proto static metric 5
route add 10.3.0.0/16 via 192.0.2.1 dev v0 onlink table 1000
route add blackhole 10.2.0.0/16
route add unreachable 10.1.0.0/16
route add fd01::/64 via fd00::9 expires 900 pref high
route add default via fd00::9 table 7
neighbour add 10.7.0.9 lladdr 02:00:00:00:00:09 dev v0 nud permanent
neighbour add fd00::9 lladdr 02:00:00:00:00:09 dev v0 nud stale router
neighbour add 10.6.0.2 lladdr 02:00:00:00:00:02 dev br0 nud noarp
rule add not from 10.7.0.0/24 fwmark 1/0xff iif v0 ipproto 6 dport 80-90 uidrange 1-5 table 1000
rule add fwmark 7 table 7 suppress_prefixlength 0
rule add to 10.1.1.1 oif gone sport 53 prohibit
rule add pref 10 tos 0x10 goto 32766
END
    in_netns "$1" ip -6 rule add from fd00::/64 table 7
}

# agrees_with_iproute2 CONTAINER FILTER COMMAND...: cgdbg and iproute2 print the same, once both
# have gone through the FILTER command. Timers and counters move, so a difference is tried again.
# A command that selects nothing fails, because it compares nothing.
agrees_with_iproute2() {
    local ours theirs try expected
    local - && set +T
    for try in 1 2 3; do
        ours=$("$CGDBG" "$1" "${@:3}" 2>/dev/null) || break
        theirs=$(in_netns "$1" "${@:3}") || break
        expected=$theirs
        [[ $ours == "$theirs" ]] || expected=$("$2" <<<"$theirs")
        if lists_nothing "$expected"; then
            echo "nothing to compare: ${*:3}"
            return 1
        fi
        [[ $ours == "$theirs" || $("$2" <<<"$ours") == "$expected" ]] && return
    done
    echo "differs at try $try: ${*:3}"
    diff <("$2" <<<"$ours") <("$2" <<<"$theirs") | cat -A
    return 1
}

# lists_nothing TEXT: whether it is empty, an empty JSON array, or only the header of ss.
lists_nothing() {
    [[ -z $1 || $1 == '[]' || ($1 == *Recv-Q* && $1 != *$'\n'*) ]]
}

# each_agrees CONTAINER FILTER: the same for each line of stdin, which is a command.
each_agrees() {
    local words failed=0 count=0
    while read -ra words; do
        count=$((count + 1))
        agrees_with_iproute2 "$1" "$2" "${words[@]}" </dev/null || failed=1
    done
    ((count > 0)) || fail "each_agrees was given no command" || return
    return "$failed"
}

# network_join CLIENT SERVER: a veth pair named eth0, with 10.8.0.1 and fd08::1 for the client and
# .2 for the server. Neither has a route to anywhere else.
network_join() {
    local name number=1
    in_netns "$1" ip link add eth0 type veth peer name eth0 netns "$(container_pid "$2")"
    for name in "$1" "$2"; do
        in_netns "$name" ip -batch - <<END
link set eth0 addrgenmode none
address add 10.8.0.$number/24 dev eth0
address add fd08::$number/64 dev eth0 nodad
address add fe80::$number/64 dev eth0 nodad
link set eth0 up
END
        number=2
    done
}

# network_black_hole CLIENT ADDRESS: what it sends to this address on eth0 reaches nobody.
network_black_hole() {
    in_netns "$1" ip neighbour add "$2" lladdr 02:00:00:00:00:99 dev eth0
}

# start_job LOG ARGS...: runs cgdbg in the background, into LOG.out and LOG.err. Sets JOB.
start_job() {
    rm -f "$1.out" "$1.err"
    env --default-signal=INT "$CGDBG" "${@:2}" >"$1.out" 2>"$1.err" 3>&- &
    JOB=$!
    defer stop_job "$JOB" "$(process_start_time "$JOB")"
}

stop_job() {
    [[ $(process_start_time "$1") != "$2" ]] || kill -KILL "$1"
}

# job_status [SIGNAL]: signals JOB, waits for its end, and sets status.
job_status() {
    [[ -z ${1:-} ]] || kill "-$1" "$JOB"
    wait_until process_gone "$JOB" || return
    status=0
    wait "$JOB" || status=$?
}
