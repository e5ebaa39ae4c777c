# shellcheck disable=SC2154 # bats sets $stderr
# A real API server, Job controller and scheduler, and no node: the tests set the state of each pod,
# and `kubectl exec` runs its command on this machine.
load ../e2e/helpers/common
load ../e2e/helpers/sshd
load ../e2e/helpers/jobs
load daemons

api_is_ready() { kubectl get --raw /readyz >/dev/null 2>&1; }
can_run_pods() { kubectl get serviceaccount default --namespace tuning >/dev/null 2>&1; }

setup_file() {
    need_isolation
    export PATH=$KUBERNETES_BIN:$PATH KUBECONFIG=$CLUSTER/kubeconfig KUBECACHEDIR=$CLUSTER/cache
    local token=$SRANDOM$SRANDOM
    echo "$token,tester,tester,system:masters" >"$CLUSTER/tokens"
    openssl genrsa -out "$CLUSTER/accounts.key" 2048
    start_daemon etcd etcd --data-dir "$CLUSTER/etcd" --unsafe-no-fsync \
        --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
        --listen-peer-urls http://127.0.0.1:2380
    start_daemon api kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$CLUSTER" \
        --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
        --token-auth-file "$CLUSTER/tokens" --authorization-mode RBAC \
        --service-cluster-ip-range 10.0.0.0/24 --service-account-issuer tests \
        --service-account-key-file "$CLUSTER/accounts.key" \
        --service-account-signing-key-file "$CLUSTER/accounts.key"
    kubectl config set-cluster test --server https://127.0.0.1:6443 --certificate-authority "$CLUSTER/apiserver.crt"
    kubectl config set-credentials tester --token "$token"
    kubectl config set-context test --cluster test --user tester
    kubectl config use-context test
    await_daemons api_is_ready
    local common=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
    start_daemon controllers kube-controller-manager "${common[@]}" --controllers job,garbagecollector,serviceaccount
    start_daemon scheduler kube-scheduler "${common[@]}"
    kubectl create namespace tuning
    kubectl create priorityclass low --value=-10
    await_daemons can_run_pods
}
teardown_file() { stop_daemons; }

setup() {
    setup_jobs
    cat >kubectl-without-nodes <<EOF
#!/bin/sh
case " \$* " in *" exec "*) ;; *) exec kubectl "\$@" ;; esac
echo "\$*" | sed 's/ -- .*//' >>'$PWD/execs'
while [ "\$1" != -- ]; do shift; done
shift
exec "\$@"
EOF
    chmod +x kubectl-without-nodes
    export INVENTORY=$PWD/inventory
    add_cluster
}
teardown() {
    teardown_jobs
    kubectl delete jobs --all --namespace tuning
    eventually nothing_is_left
}

add_cluster() { # [VARIABLE=VALUE]...
    host_line k8s tunectl_launcher=kubernetes "tunectl_kubectl=$PWD/kubectl-without-nodes" \
        ansible_kubectl_namespace=tuning tunectl_kubernetes_image=example.com/cuda:13 \
        "tunectl_env=NAP_GATE=$BATS_TEST_TMPDIR/gate-k8s" "$@" >"$INVENTORY"
}

get() { kubectl get --namespace tuning "$@"; }
has_pods() { [ "$(get pods --output name | wc -l)" = "$1" ]; }
nothing_is_left() { [ -z "$(get jobs,pods --output name)" ]; }

set_pods() { # COUNT STATUS
    eventually has_pods "$1"
    get pods --output name |
        xargs -I POD kubectl patch --namespace tuning POD --subresource status --patch "{\"status\": $2}"
}
run_pods() { set_pods "${1:-1}" '{"phase": "Running"}'; }

assert_deleted() {
    assert_equal "$(get jobs --output name)" ''
    assert_equal "$(tunectl jobs --json | grep -c '"lease"')" 0
    eventually nothing_is_left
}

@test "the pods are as the inventory says, are reached by exec, and are deleted afterwards" {
    add_cluster tunectl_kubernetes_pods=2 tunectl_kubernetes_gpus=4 tunectl_cpus=2 \
        tunectl_kubernetes_memory=8Gi tunectl_kubernetes_node_selector=nvidia.com/gpu.product=B200 \
        tunectl_kubernetes_priority_class=low tunectl_kubernetes_time=2h \
        tunectl_kubernetes_tolerations=spot tunectl_kubernetes_labels=team=kernels
    tune_in_background first k8s
    eventually grep -q 'waiting for a pod: no nodes available' first.err
    eventually has_pods 2
    assert_equal "$(get pods --output json | jq -cS '.items[0] | [.metadata.labels.team] + (.spec |
        [.containers[0].image, .containers[0].resources.requests, .nodeSelector, .priority,
         (.tolerations[:2] | map(.key))])')" \
        '["kernels","example.com/cuda:13",{"cpu":"2","memory":"8Gi","nvidia.com/gpu":"4"},{"nvidia.com/gpu.product":"B200"},-10,["nvidia.com/gpu","spot"]]'
    assert_equal "$(get jobs --output json | jq '.items[0].spec.activeDeadlineSeconds')" 7200
    get pods --output json | jq -e '.items[0].spec.containers[0] |
        (.env | from_entries).XDG_STATE_HOME == .volumeMounts[0].mountPath'
    local pod
    pod=$(get pods --output 'jsonpath={.items[1].metadata.name}')
    run_pods 2
    finish first "$PID" 0
    assert_equal "$(tried)" '1 2 3 4 5 6'
    assert_nap_won
    assert_contains "$(<execs)" "--namespace=tuning exec --stdin --container=tunectl $pod"
    assert_deleted
}

@test "the Job is deleted after Ctrl-C, while it is pending and while it runs" {
    tune_in_background first k8s
    eventually has_pods 1
    kill -INT "$PID"
    finish first "$PID" 130
    assert_deleted

    close_gate k8s
    tune_in_background second k8s
    run_pods
    await_gate k8s
    kill -INT "$PID"
    finish second "$PID" 130
    assert_equal "$(stored_trials | wc -w)" 3
    assert_deleted
}

@test "the Job is deleted if its image cannot be pulled" {
    tune_in_background first k8s
    set_pods 1 '{"containerStatuses": [{"name": "tunectl", "image": "x", "imageID": "", "ready": false,
        "restartCount": 0, "state": {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}}]}'
    finish first "$PID" 1
    assert_contains "$(events host_error .message)" 'ImagePullBackOff: no such image'
    assert_deleted
}

@test "the Job is deleted if no pod comes, and the cause is given" {
    add_cluster tunectl_kubernetes_priority_class=absent tunectl_launch_timeout=8s
    run -1 --separate-stderr tune k8s
    assert_contains "$(events host_error .message)" 'no PriorityClass with name absent'
    assert_deleted
}

@test "a Job that the API server refuses leaves nothing" {
    add_cluster tunectl_kubernetes_memory=plenty
    run -1 --separate-stderr tune k8s
    assert_contains "$stderr" 'quantities must match'
    assert_deleted
}

@test "clean deletes the Job of a killed tunectl in the cluster where it was made" {
    kubectl config view --flatten >kubeconfig
    KUBECONFIG=$PWD/kubeconfig tune_in_background first k8s
    eventually has_pods 1
    kill -KILL "$PID"
    finish first "$PID" 137
    kubectl --kubeconfig kubeconfig config set-cluster other --server https://127.0.0.1:1
    kubectl --kubeconfig kubeconfig config set-context other --cluster other
    kubectl --kubeconfig kubeconfig config use-context other
    run -0 tunectl jobs
    assert_contains "$output" 'left running'
    KUBECONFIG=/dev/null run -0 tunectl clean
    assert_deleted
}
