# A private etcd and kube-apiserver on loopback, with the plugin on PATH. No controller runs.

# cluster_start: exports KUBECONFIG, whose contexts are `admin` and `oncall`, who has no rights.
cluster_start() {
    local dir tools address=127.$((RANDOM % 200 + 20)).$((RANDOM % 256)).1
    tools=$("$REPO/scripts/guest/prepare" kubernetes) || return
    dir=$RIG_DIR/$(unique_name cluster)
    mkdir "$dir"
    export PATH=$tools:$REPO/scripts/kubernetes:$PATH KUBECONFIG=$dir/config KUBECACHEDIR=$dir/cache
    unset KUBECTL_CGDBG_IMAGE KUBECTL_CGDBG_NAMESPACE
    openssl ecparam -name prime256v1 -genkey -noout -out "$dir/key"
    openssl req -x509 -key "$dir/key" -subj /CN=cluster \
        -addext "subjectAltName=IP:$address" -out "$dir/cert"
    printf '%s\n' "admin-$SRANDOM,admin,1,system:masters" "oncall-$SRANDOM,oncall,2" >"$dir/tokens"
    cat >"$KUBECONFIG" <<END
{apiVersion: v1, kind: Config, current-context: admin,
 clusters: [{name: rig, cluster: {server: "https://$address:6443", certificate-authority: $dir/cert}}],
 users: [{name: admin, user: {token: $(grep -o '^admin-[0-9]*' "$dir/tokens")}},
         {name: oncall, user: {token: $(grep -o '^oncall-[0-9]*' "$dir/tokens")}}],
 contexts: [{name: admin, context: {cluster: rig, user: admin}},
            {name: oncall, context: {cluster: rig, user: oncall}}]}
END
    spawn ETCD_PID etcd --data-dir "$dir/etcd" --listen-client-urls "http://$address:2379" \
        --advertise-client-urls "http://$address:2379" --listen-peer-urls "http://$address:2380" &>"$dir/etcd.log"
    spawn APISERVER_PID kube-apiserver --etcd-servers "http://$address:2379" --bind-address "$address" \
        --advertise-address "$address" --endpoint-reconciler-type none --allow-privileged \
        --tls-cert-file "$dir/cert" --tls-private-key-file "$dir/key" --token-auth-file "$dir/tokens" \
        --service-account-key-file "$dir/cert" --service-account-signing-key-file "$dir/key" \
        --service-account-issuer rig --service-cluster-ip-range 10.96.0.0/24 --authorization-mode RBAC \
        --disable-admission-plugins ServiceAccount --kubelet-preferred-address-types InternalIP \
        --enable-priority-and-fairness=false --watch-cache=false &>"$dir/apiserver.log"
    RIG_PATIENCE=$((RIG_PATIENCE * 4)) wait_until cluster_settled "$dir" "$address" &&
        ! process_gone "$APISERVER_PID" && return
    tail "$dir"/*.log >&2
    return 1
}

cluster_settled() {
    process_gone "$APISERVER_PID" && return
    sleep 1
    [[ $(curl -s --noproxy '*' -m 10 --cacert "$1/cert" "https://$2:6443/readyz") == ok ]]
}

cluster_create() {
    kubectl create --validate=false "${@:--f=-}" >/dev/null
}

# node_json NAME: a node that no kubelet serves.
node_json() {
    echo "{\"apiVersion\": \"v1\", \"kind\": \"Node\", \"metadata\": {\"name\": \"$1\", \"labels\": {\"rig\": \"$1\"}}}"
}

# pod_json NAME NODE WORKLOAD_COMMAND...
pod_json() {
    jq -n --arg name "$1" --arg node "$2" --arg image "$WORKLOAD_IMAGE" '{
        apiVersion: "v1", kind: "Pod", metadata: {$name},
        spec: {nodeName: $node, hostNetwork: true,
               containers: [{name: "app", $image, imagePullPolicy: "Never", args: $ARGS.positional}]}
    }' --args "${@:3}"
}

short_lived_pods() {
    kubectl get pods --all-namespaces --selector cgdbg/run -o name
}

assert_no_short_lived_pod() {
    local pods
    pods=$(short_lived_pods) && assert_equal "$pods" ''
}
