#!/usr/bin/env bats
# The guest itself: other tests trust that it is the machine that was asked for.
# bats file_tags=guest-only

load lib/rig

# bats test_tags=guest-v2,guest-v1,guest-hybrid,guest-5-10,guest-6-12,guest-systemd,guest-arm64,guest-debian-13
@test "the guest is the system that it announces, and has no network device" {
    local machine=amd64
    [[ $(uname -m) == x86_64 ]] || machine=$(uname -m | sed s/aarch64/arm64/)
    assert_equal "$CGDBG_GUEST_SYSTEM" \
        "Debian $(sed -n 's/^VERSION_ID="\(.*\)"/\1/p' /etc/os-release), Linux $(uname -r | cut -d. -f1,2), $machine"
    assert_equal "$(cgroup_layout)" "$CGDBG_GUEST"
    assert_equal "$([[ -d /run/systemd/system ]] && echo systemd || echo plain)" "$CGDBG_GUEST_INIT"
    run ! compgen -G '/sys/class/net/*/device'
}

# bats test_tags=guest-v2
@test "the scratch disks take swap and stacked devices" {
    read -r first second _ <<<"$CGDBG_GUEST_DISKS"
    mkswap --quiet "$first"
    swapon "$first"
    defer swapoff "$first"
    grep -q "^$first " /proc/swaps

    modprobe dm-mod
    dmsetup create stacked --noudevsync --table "0 2048 linear $second 0"
    defer dmsetup remove --noudevsync stacked
    assert_equal "$(cat "/sys/block/${second##*/}"/holders/*/dm/name)" stacked
}
