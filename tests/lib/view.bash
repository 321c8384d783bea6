# For the tests of busybox's view: tests/sh*.bats.
# shellcheck disable=SC2154 # runc_start sets API

# view_files DIR: fills it with what those tests read.
view_files() {
    mkdir -p "$1"/{etc,logs,tmp,bin}
    printf 'port 80\nhost db\n' >"$1/etc/app.conf"
    printf 'root:x:0:0::/:\napp:x:1000:1000::/:\n' >"$1/etc/passwd"
    echo secret >"$1/etc/shadow"
    chmod 600 "$1/etc/shadow"
    seq 500 | sed 's/^/line /' >"$1/logs/a.log"
    seq 3 >"$1/logs/b.log"
}

# run_sh SCRIPT [OPTION...], on $API.
run_sh() {
    run_cgdbg "$API" sh "${@:2}" -c "$1"
}

# view_process SESSION COMMAND_LINE: prints the host PID of that descendant of the test's cgdbg.
view_process() {
    local pid
    for pid in $(pgrep -P "$1"); do
        if [[ $(tr '\0' ' ' <"/proc/$pid/cmdline") == "$2 " ]]; then
            echo "$pid"
            return
        fi
        view_process "$pid" "$2" && return
    done
    return 1
}
