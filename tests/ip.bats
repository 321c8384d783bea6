# ip against iproute2, in a namespace with a veth pair, a bridge and several routing tables.
# covers: ip
# shellcheck disable=SC2154 # bats' `run` sets stderr
load lib/rig
load lib/network

setup_file() {
    runc_start LAB -- tcp-pairs 127.0.0.1 80 3
    network_furnish "$LAB"
}

# Lifetimes and timers run on. group_fwd_mask_str only spells out the mask before it.
steady_text() {
    sed -E 's/[0-9]+sec/Nsec/g; s/_timer +[0-9.]+/_timer/g; s/used [0-9/]+/used/; s/group_fwd_mask_str [^ ]+ //'
}

# iproute2 leaves an empty object for each address that a selector rules out.
steady_json() {
    jq -c 'walk(if type == "object" then
                    with_entries(select(.key != "group_fwd_mask_str")
                                 | select(.key | test("_timer$|^(valid_life_time|expires|used|confirmed|updated)$")).value = 0)
                elif type == "array" then map(select(. != {})) else . end)'
}

# add_device CONTAINER IP_ARGS...: skips only if the kernel has no driver for that type of device.
add_device() {
    LC_ALL=C run in_netns "$1" ip "${@:2}"
    case $output in
    # The first is the answer to `link add`. The second is that of /dev/net/tun, to `tuntap add`.
    'Error: Unknown device type.' | 'open: No such device') skip "this kernel has no such device type: ${*:2}" ;;
    esac
    assert_success
}

# Each of these is compared as text and as JSON.
commands() {
    cat <<'END'
link
l sh dev v0
link show front0
link ls up
link show master br0
link show type veth
-s link
-s -s link show lo
-d link
-br link
-o link
addr
-4 a
-6 a s dev v0
-br address
-brief -4 addr show up
-s a show lo
-details addr
a show scope host
a show to 10.7.0.0/24
route
-6 r
-d ro list
r show table all
r s t 7
-4 route show table local
route show dev br0
route show default
route show 10.9.0.0/16
route show root 10/8
route show match 10.9.1.1
route show via 10.7.0.9
route show proto kernel scope link
route get 10.200.0.1
r g 127.0.0.1
route get 10.7.0.5 from 10.7.0.2 oif v0
route get 10.8.0.1 mark 7
route get fd01::1
neigh
-6 n
-s neighbour show dev v0
-br neigh
neigh show nud noarp dev br0
neigh show 10.7.0.9
rule
-6 ru
-d rule list
rule show table 7
END
}

@test "the text is iproute2's" {
    require_iproute2_layout
    { commands && printf '%s\n' '-o addr' '-o route' 'a show label v0:*'; } | sed 's/^/ip /' | each_agrees "$LAB" steady_text
}

@test "the JSON is iproute2's" {
    require_iproute2_layout
    commands | sed 's/^/ip -j /' | each_agrees "$LAB" steady_json
}

@test "ip link agrees under its other spellings" {
    agrees_with_iproute2 "$LAB" cat ip -s link show lo
    run_cgdbg "$LAB" ip-link
    assert_same "$output" "$(in_netns "$LAB" ip link)"
    run_cgdbg "$LAB" ip --json route
    assert_same "$output" "$(in_netns "$LAB" ip -j route)"
}

@test "route show dev includes a route with that device among its next hops" {
    run_cgdbg "$LAB" ip -j route show dev v0
    assert_json_equal 'map(select(.nexthops).dst)' '["10.9.0.0/16"]'
}

@test "-d gives the settings of a macvlan device" {
    require_iproute2_layout
    runc_start API -- comm api
    in_netns "$API" ip link add v0 type veth peer name v1
    add_device "$API" link add mv0 link v0 type macvlan mode bridge
    agrees_with_iproute2 "$API" cat ip -d link show mv0
}

@test "-d gives the settings of a tun device" {
    require_iproute2_layout
    runc_start API -- comm api
    add_device "$API" tuntap add tun0 mode tun
    agrees_with_iproute2 "$API" cat ip -d link show tun0
}

@test "-d gives the settings of a VXLAN device" {
    runc_start API -- comm api
    in_netns "$API" ip link add v0 type veth peer name v1
    add_device "$API" link add vx0 type vxlan id 7 dstport 4789 local 10.7.0.1 remote 10.7.0.2 dev v0
    run_cgdbg "$API" ip -j -d link show vx0
    assert_json_equal '.[0].linkinfo.info_data' "$(in_netns "$API" ip -j -d link show vx0 |
        jq -c '.[0].linkinfo.info_data | {id, remote, local, link, port, ageing}')"
}

@test "-d names a veth's peer on the host" {
    runc_start API -- comm api
    local peer=cg$RANDOM$RANDOM
    ip link add "$peer" type veth peer name eth0 netns "$(container_pid "$API")"
    agrees_with_iproute2 "$API" cat ip link
    run_cgdbg "$API" ip -d link show eth0
    assert_line "    peer $peer on the host"
    run_cgdbg "$API" ip -j -d addr show eth0
    assert_json_equal '.[0].peer' "{\"ifname\":\"$peer\",\"on_host\":true}"
    run_cgdbg_without net_admin "$API" ip -d link show eth0
    assert_line '    peer ? '
    assert_stderr --partial CAP_NET_ADMIN
}

@test "ss and ip link agree with iproute2 on a Docker container" {
    require_iproute2_layout
    docker_start API -- tcp-listen :: 80 + tcp-pairs 127.0.0.1 81 2
    each_agrees "$API" cat <<<$'ip link\nip route\nss -tan'
    run_cgdbg "$API" ss -tanp
    assert_line --regexp 'LISTEN .*:80 .*"workload",pid=1,'
}

@test "a peer in a third namespace is not called the host's" {
    runc_start API -- comm api
    runc_start ROUTER -- comm router
    in_netns "$ROUTER" ip -batch - <<END
link add br7 type bridge
link add far0 master br7 type veth peer name eth0 netns $(container_pid "$API")
END
    run_cgdbg "$API" ip -d link show eth0
    assert_line '    peer far0 master br7 in another namespace'
}

@test "a changing verb is refused, and changes nothing" {
    local before words
    before=$(in_netns "$LAB" ip -br addr)
    for words in 'link set v0 down' 'addr flush dev v0' 'a a 10.0.0.1/8 dev v0' 'route del default' \
        'neigh replace x' 'rule add'; do
        # shellcheck disable=SC2086
        run_cgdbg "$LAB" ip $words
        assert_error 2 "cgdbg $LAB exec ip"
    done
    assert_equal "$(in_netns "$LAB" ip -br addr)" "$before"
}

@test "bad input gets one line that names it" {
    local expected words message
    while IFS='|' read -r expected words message; do
        # shellcheck disable=SC2086
        run_cgdbg "$LAB" ip $words
        assert_error "$expected" "$message"
    done <<'END'
1|link show eth9|device "eth9" does not exist
1|route get 10.1.0.1|No route to host
2||expected link
2|tunnel|not 'tunnel'
2|-pretty link|unknown option '-pretty'
2|link lo|try `ip link show lo`
2|route get|needs an address
2|route get db.example|'db.example' is not
2|-6 route get 10.0.0.1|is not IPv6
2|route show table|'table' needs a value
2|route show table nine|not 'nine'
2|rule show prio 1|unexpected 'prio'
END
}
