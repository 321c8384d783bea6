# bats file_tags=guest-systemd,guest-only
# The shipped unit of the recorder, under systemd.

load lib/rig
load lib/runtimes
load lib/recording
load lib/why

unit_property() {
    systemctl show --value --property "$1" cgdbg-record.service
}

recorder_said() {
    journalctl --quiet --output cat --identifier cgdbg
}

has_begun() {
    [[ $(recorder_said) == *'recording to'* ]]
}

# is_listed_with TEXT: sets moment.
is_listed_with() {
    moment=@$EPOCHSECONDS
    [[ $("$CGDBG" "$API" list --at "$moment" --json 2>&1) == *"$1"* ]]
}

has_overflows() {
    "$CGDBG" "$API" bundle --at 0 -o - |
        jq -en 'input.after | .memory.limit_bytes == 64 * 1048576 and .network.listen_overflows >= 3'
}

@test "the unit records a container on a later mount, and its death, and stops in order" {
    local later=$RIG_DIR/later moment
    require_systemd
    export CGDBG_RECORDING=/var/lib/cgdbg
    defer rm -r /var/lib/cgdbg
    units_install cgdbg-record.service
    defer systemctl disable --runtime --now cgdbg-record.service
    systemctl enable --runtime --now cgdbg-record.service
    wait_until slowly has_begun

    mkdir "$later"{,-source}
    mount --bind "$later-source" "$later"
    defer umount --lazy "$later"
    export RIG_DOCKER_DIR=$later/docker
    RIG_DOCKER_DRIVER=systemd dockerd_launch --cgroup-parent system.slice
    docker_start API --network none --memory 64m --health-cmd none --health-interval 1h -- \
        complain $'the ledger is open\n' + tcp-overflow 80 3
    # Health comes from Docker's socket, and the TCP counters from the container's namespace.
    wait_until slowly is_listed_with '"health":"starting"'
    wait_until slowly has_overflows

    kill -KILL "$(container_pid "$API")"
    wait_until slowly has_death_bundle "$API"
    grep -q 'the ledger is open' /var/lib/cgdbg/death-*
    wait_until slowly is_listed_with '"state":"exited"'
    systemctl stop cgdbg-record.service
    run_cgdbg "$API" why --at "$moment" --json
    assert_found exit_cause 'warning|critical' "SIGKILL.*host PID $BASHPID"

    assert_equal "$(unit_property Result) $(unit_property ExecMainStatus) $(unit_property NRestarts)" 'success 0 0'
    run recorder_said
    assert_line --partial 'recording to /var/lib/cgdbg every 5s'
    refute_output --regexp 'will be missing|not permitted|not supported|denied'
}
