# bats file_tags=guest-cluster,guest-only
# The plugin against etcd, kube-apiserver and a kubelet, with a second node that is dead.

load lib/rig
load lib/runtimes
load lib/cluster

IMAGE=localhost/cgdbg:0.1.0

setup_file() {
    assert [ -e "$REPO/build/cgdbg-image.tar" ] # from `make image`
    # The kubelet refuses a loopback address for its node.
    modprobe dummy numdummies=0
    ip link add node type dummy
    defer ip link delete node
    ip address add 192.0.2.1/32 dev node
    ip link set node up
    cluster_start
    KUBELET_SERVES=true kubelet_start --kubeconfig "$KUBECONFIG" --node-ip 192.0.2.1 --hostname-override live
    CTR_NAMESPACE=k8s.io rig_ctr images import "$REPO/build/cgdbg-image.tar" >/dev/null
    defer remove_pods
    cluster_create -f "$REPO/scripts/kubernetes/cgdbg.yaml"
    { node_json dead && pod_json web live tcp-listen 127.0.0.1 8123 && agent_json; } | cluster_create
    kubectl wait pods --all --all-namespaces --for condition=Ready --timeout "$((RIG_PATIENCE * 3))s"
}

# What the DaemonSet's controller would make.
agent_json() {
    kubectl get --namespace cgdbg daemonset cgdbg -o json | jq '.spec.template
        + {apiVersion: "v1", kind: "Pod"} | .metadata += {name: "agent", namespace: "cgdbg"}
        | .spec.nodeName = "live"'
}

remove_pods() {
    local task
    kill -KILL "$KUBELET_PID"
    for task in $(CTR_NAMESPACE=k8s.io rig_ctr tasks list --quiet); do
        CTR_NAMESPACE=k8s.io rig_ctr tasks delete --force "$task" &>/dev/null
    done
    return 0
}

@test "ss runs in the DaemonSet's pod" {
    run_command kubectl cgdbg web ss -tlnp
    assert_success
    assert_line --regexp '127.0.0.1:8123 .*workload'
}

@test "--all-nodes check passes the live node, and not the dead one" {
    run_command kubectl cgdbg --node-timeout 200 --all-nodes check
    assert_failure 4
    assert_line --regexp '^live  PASS'
    assert_line --regexp '^dead  UNKNOWN'
}

@test "shell -c runs in a short-lived pod, and passes on its status" {
    run_command kubectl cgdbg --node-timeout 200 --debug-namespace default --image $IMAGE web -c app \
        shell -c 'ls /workload; exit 7'
    assert_failure 7
    assert_output /workload
    assert_no_short_lived_pod
}

@test "cp delivers the same bytes to the operator" {
    run_command kubectl cgdbg web cp /workload "$BATS_TEST_TMPDIR/copy"
    assert_success
    cmp "$WORKLOAD" "$BATS_TEST_TMPDIR/copy"
}

# Polling as fast as term_wait does would starve the cluster.
slowly() {
    sleep 1 && "$@"
}

@test "shell works on a terminal, and wraps a line that is wider" {
    local numbers
    numbers=$(seq -s ' ' 60)
    term_start kubectl cgdbg web shell
    wait_until slowly term_shows '^web/app:/>'
    term_enter "echo $numbers; exit 5"
    wait_until slowly term_exited
    term_wait_exit 5
    run term_screen
    assert_line --partial "web/app:/> echo $numbers; exit 5"
}
