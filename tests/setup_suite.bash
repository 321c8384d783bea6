# Gives a plain `bats tests/FILE.bats` a session. scripts/test brings one that all files share.

setup_suite() {
    [[ ! -d ${RIG_DIR:-} ]] || return 0
    if ((EUID != 0)); then
        echo "the tests start containers, so they need root" >&2
        return 1
    fi
    # shellcheck source=tests/lib/session.bash
    source "${BASH_SOURCE[0]%/*}/lib/session.bash"
    session_begin
    OWNS_SESSION=1
}

teardown_suite() {
    [[ -z ${OWNS_SESSION:-} ]] || session_end
}
