# bats file_tags=guest-v2,guest-only
# cgdbg in a container with the host's PIDs. In a guest, since some machines guard init from root.

load lib/rig

setup_file() {
    assert [ -x "$REPO/build/cgdbg-static" ] # from `make static`
    runc_start API --memory 64M -- idle
    runc_start TOOL --pid host --cgroupns --bind "$REPO/build/cgdbg-static:/cgdbg:ro" -- idle
}

# inside "CAPABILITY..." ARGS...
inside() {
    local name options=()
    for name in $1; do options+=(--cap "CAP_$name"); done
    run_command runc --root "$RIG_DIR/runc" exec "${options[@]}" --env "CGDBG_RUNC_ROOT=$CGDBG_RUNC_ROOT" \
        "$TOOL" /cgdbg "${@:2}"
}

@test "it finds the host's containers and cgroups from a private cgroup namespace" {
    inside 'SYS_PTRACE SYS_ADMIN DAC_READ_SEARCH' "$API" free -b
    assert_success
    assert_line --regexp '^Mem: +67108864 '
}

@test "it names the privilege that it lacks" {
    inside '' list
    assert_error 4 CAP_SYS_PTRACE
    inside 'SYS_PTRACE DAC_READ_SEARCH' list
    assert_error 4 CAP_SYS_ADMIN
}
