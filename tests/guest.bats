#!/usr/bin/env bats
# The guest itself: other tests trust that it is the machine that was asked for.
# bats file_tags=guest-only

load lib/rig

# bats test_tags=guest-v2,guest-v1,guest-6-12,guest-systemd
@test "the guest has the layout and init that it announces, and no network device" {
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
