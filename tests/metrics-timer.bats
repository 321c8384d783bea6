# bats file_tags=guest-systemd,guest-only
# The shipped timer and service, under systemd.

load lib/rig
load lib/runtimes

@test "the timer writes a file that node_exporter's user can read, and comes again" {
    local folder=/var/lib/prometheus/node-exporter
    require_systemd
    crun_start API --memory 64M -- idle
    defer rm -r /var/lib/prometheus
    install -d -o nobody $folder
    units_install cgdbg-metrics.{service,timer}
    defer systemctl disable --runtime --now cgdbg-metrics.timer
    systemctl enable --runtime --now cgdbg-metrics.timer

    wait_until test -e $folder/cgdbg.prom
    run "${AS_NOBODY[@]}" cat $folder/cgdbg.prom
    assert_line "cgdbg_memory_limit_bytes{container=\"$API\",pod=\"\",namespace=\"\"} $((64 << 20))"
    is_scheduled() {
        [[ $(systemctl show --value --property SubState cgdbg-metrics.timer) == waiting ]]
    }
    wait_until is_scheduled
    assert_equal "$(systemctl show --value --property Result cgdbg-metrics.service)" success
}
