# Skips that say why.

# require_layout v1|v2|hybrid...: one of these cgroup layouts.
require_layout() {
    local layout
    layout=$(cgroup_layout)
    [[ " $* " == *" $layout "* ]] || skip "needs cgroup layout ${*}, and this is $layout"
}

# require_guest REASON: for tests that change the machine as a whole.
require_guest() {
    [[ -n ${CGDBG_GUEST:-} ]] || skip "runs only under scripts/vm: $1"
}

# require_cpus N
require_cpus() {
    (($(nproc) >= $1)) || skip "needs $1 CPUs"
}

# require_release TOOL REGEX COMMAND...: for a byte-for-byte comparison with a tool whose later
# releases print something else. COMMAND prints its version.
require_release() {
    local version
    version=$("${@:3}") || return
    [[ $version =~ $2 ]] || skip "compares with $1, and this is ${version%%$'\n'*}"
}

require_iproute2_layout() {
    require_release 'iproute2 6.1' 'iproute2-6\.1\.' ip -V
}
