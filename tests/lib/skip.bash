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
