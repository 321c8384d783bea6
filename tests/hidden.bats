# What a process can hide without meaning to: its mounts, its environment, and the files that it holds.
# covers: ls df findmnt readlink why nslookup env lsof exec id
load lib/rig

setup_file() {
    local root=$BATS_FILE_TMPDIR/root
    mkdir -p "$root"/{etc,jail/etc}
    printf ' #old:x:0:0::/:\n\tadmin:x:0:0::/:\n' >"$root/etc/passwd"
    printf 'nameserver 127.0.0.8\n' >"$root/etc/resolv.conf"
    printf 'search corp\r\nnameserver 127.0.0.9\r\n' >"$root/jail/etc/resolv.conf"
    runc_start PROXY --files "$root" --cap SYS_CHROOT --tmpfs /data:size=2M -- \
        map-deleted /data/index 2 + enter-root /jail + set-title 'worker id=3'
}

@test "a first process that chroots hides neither the container's files nor its mounts" {
    run_cgdbg "$PROXY" ls /
    assert_same "$output" "$(LC_ALL=C ls "$(container_rootfs "$PROXY")")"
    run_cgdbg "$PROXY" readlink /proc/1/root /proc/1/exe
    assert_output $'/jail\n/workload'
    run_cgdbg "$PROXY" df --json /data
    assert_json_equal '.[0] | [.size_bytes, .available_bytes]' '[2097152,0]'
    run_cgdbg "$PROXY" why --json --no-trace 10ms
    assert_output --partial '"fs_full"'
    assert_output --partial '/data is'
    # ps does not keep the capabilities to join the namespace.
    run_cgdbg "$PROXY" ps -o user=
    assert_output admin
    run_cgdbg_without sys_chroot "$PROXY" df
    assert_error 4 'has changed its root needs CAP_SYS_CHROOT'
}

@test "a container that was made with chroot alone does not lead to the host's files" {
    local root=$BATS_TEST_TMPDIR/root pid
    install -D "$WORKLOAD" "$root/workload"
    spawn OUTER unshare --pid --mount --fork --kill-child --root "$root" /workload idle >"$BATS_TEST_TMPDIR/log"
    wait_until grep -qx ready "$BATS_TEST_TMPDIR/log"
    pid=$(pgrep -P "$OUTER")
    run_cgdbg "pid:$pid" info --field runtime
    assert_output unknown
    run_cgdbg "pid:$pid" ls /
    assert_output workload
    run_cgdbg "pid:$pid" cat /../../../../../../etc/passwd
    assert_error 1 'No such file'
}

@test "nslookup reads the process's own resolv.conf, and says what CRLF does to it" {
    run_cgdbg "$PROXY" nslookup db
    assert_line 'Server:   127.0.0.1'
    assert_stderr --partial 'changed its root to /jail'
    assert_stderr --regexp 'glibc ignores .nameserver 127.0.0.9'
    assert_stderr --partial 'last search domain ends in a carriage return'
}

@test "an environment that was overwritten comes from the runtime's record" {
    disk_dir TOOLS
    cp "$WORKLOAD" "$TOOLS/tool"
    docker_start WEB -e COLOR=red -e PATH=/tools -v "$TOOLS:/tools" -- set-title 'worker id=3'
    run_cgdbg "$WEB" env --values
    assert_success
    assert_same "$output" "$(rig_docker inspect "$WEB" | jq -r '.[0].Config.Env[]')"
    assert_stderr --partial 'PID 1 has overwritten its environment'
    run_cgdbg "$WEB" exec -m tool exit 7
    assert_failure 7
    run_cgdbg "$PROXY" env
    assert_error 4 'no runtime has a record'
}

@test "a deleted file that is only mapped is found, and shared memory is not taken for one" {
    run_cgdbg "$PROXY" lsof +L1 --json
    assert_json_equal 'map([.use, .name, .size_bytes, .deleted])' '[["DEL","/data/index (deleted)",2097152,true]]'
    run_cgdbg "$PROXY" why --no-trace 10ms
    assert_output --partial 'still maps /data/index (deleted), which takes 2MiB'
}

@test "an indented comment in passwd names nobody" {
    run_cgdbg "$PROXY" id 0
    assert_output --partial 'uid=0(admin)'
}
