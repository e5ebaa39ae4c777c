# The byte pipe over SSH, where libssh2 is known to stall, and when the other end fails.
load helpers/common
load helpers/sshd
load helpers/pipe

setup() { isolate; }

teardown() {
    [ -z "${pipe_pid:-}" ] || kill "$pipe_pid" 2>/dev/null || true
    stop_sshds
}

# through_both SCRIPT CHECK...: the script's output is in `out`, and the tool's report in `report`.
through_both() {
    for transport in libssh2 openssh; do
        host_line gpu tunectl_transport=$transport >>"$INVENTORY"
        "$PIPE" "$INVENTORY" gpu "$1" <in >out 2>report
        "${@:2}"
    done
}

@test "megabytes pass both ways at once, beside a flood on stderr and new session keys" {
    start_sshd gpu --config 'RekeyLimit 3M'
    ASAN_OPTIONS+=:detect_leaks=0 # libssh2 1.10 loses its copy of the host key at each exchange
    head -c 8000000 /dev/urandom >in
    echoed() { tail -c +2 out | cmp - in && assert_contains "$(<report)" 'last words'; }
    through_both 'echo; yes | head -c 3000000 >&2; head -c 8000000; echo last words >&2' echoed
}

@test "a command that writes before it reads gets all of its input" {
    start_sshd gpu
    head -c 5000000 /dev/urandom >in
    summed() { assert_equal "$(tail -c +5000001 out)" "$(cksum <in)"; }
    through_both 'head -c 5000000 /dev/zero; head -c 5000000 | cksum' summed
}

@test "a command that exits during an upload closes the pipe" {
    start_sshd gpu
    head -c 8000000 /dev/zero >in
    through_both 'echo; head -c 1000 >/dev/null; echo full' grep -q full out
}

@test "the script reaches /bin/sh through any login shell" {
    for shell in bash zsh tcsh fish; do
        start_sshd $shell --shell "$(command -v $shell)" --rc 'printf Welcome'
        # shellcheck disable=SC2016 # for the host's shell
        run -0 --separate-stderr "$PIPE" "$INVENTORY" $shell 'x=$((6 * 7)); echo "${x:-}"' </dev/null
        assert_equal "$output" Welcome42
    done
}

@test "a refused connection and one dropped by MaxStartups may be tried again" {
    add_stopped_host stopped
    start_sshd busy --config 'MaxStartups 1'
    exec 5<>"/dev/tcp/127.0.0.1/$(sshd_port busy)"
    read -r _ <&5
    for transport in auto openssh; do
        reach stopped tunectl_transport=$transport
        assert_refused "transient error: cannot connect to 'stopped'"
        assert_contains "$output" "Connection refused"
        reach busy tunectl_transport=$transport
        assert_refused "transient error: cannot connect to 'busy'"
    done
    exec 5>&-
}

@test "a frozen sshd times out" {
    start_sshd gpu ansible_timeout=1
    kill -STOP "$(<"$SSHD_DIR/gpu/pid")"
    for transport in auto openssh; do
        reach gpu tunectl_transport=$transport
        assert_refused "transient error: cannot connect to 'gpu'"
        assert_contains "$output" "timed out"
    done
}

@test "a cut connection is a failure, not the end of the output" {
    start_sshd gpu
    for transport in libssh2 openssh; do
        host_line gpu tunectl_transport=$transport >>"$INVENTORY"
        : >out
        "$PIPE" "$INVENTORY" gpu 'echo started; cat' </dev/null >out 2>report 3>&- &
        pipe_pid=$!
        eventually grep -q started out
        restart_sshd gpu
        wait "$pipe_pid" || true
        assert_contains "$(<report)" "transient error: lost the connection to 'gpu'"
    done
}

@test "a command gets settings and what the inventory names, and only a client gets logins" {
    mkdir bin
    # shellcheck disable=SC2016 # the tool expands them
    printf '%s\n' '#!/bin/sh' 'env | sed -n "s/=marked$//p" | sort | xargs >seen' \
        'while [ "$1" != /bin/sh ]; do shift; done' 'exec "$@"' >bin/kubectl
    chmod +x bin/kubectl
    cp bin/kubectl bin/srun
    prepare_sshds
    export AWS_SECRET_ACCESS_KEY=marked TUNECTL_REMOTE_TOKEN=marked GITHUB_TOKEN=marked HF_TOKEN=marked \
        DATABASE_URL=marked KUBECONFIG=marked SLURM_CONF=marked SLURM_JWT=marked
    sees() { reach node "${@:2}" && assert_reached && assert_equal "$(<seen)" "$1"; }
    sees 'KUBECONFIG SLURM_CONF' "tunectl_exec=$PWD/bin/srun"
    sees 'KUBECONFIG SLURM_CONF' "tunectl_exec=$PWD/bin/srun docker"
    sees 'AWS_SECRET_ACCESS_KEY KUBECONFIG SLURM_CONF' "tunectl_exec=$PWD/bin/kubectl"
    sees 'AWS_SECRET_ACCESS_KEY KUBECONFIG SLURM_CONF' "tunectl_exec=env A=1 $PWD/bin/kubectl"
    sees 'HF_TOKEN KUBECONFIG SLURM_CONF' "tunectl_exec=$PWD/bin/srun --export=ALL,HF_TOKEN"
    sees 'DATABASE_URL HF_TOKEN KUBECONFIG SLURM_CONF' "tunectl_exec=$PWD/bin/srun" \
        'tunectl_pass_env=HF_TOKEN,DATA*,TUNECTL_REMOTE_TOKEN'
    reach node "tunectl_exec=$PWD/bin/srun" tunectl_pass_env=A=1
    assert_refused 'list only names'
}

@test "this machine keeps its variables, unless Slurm would take them to other nodes" {
    prepare_sshds
    host_line here ansible_connection=local >>"$INVENTORY"
    host_line login ansible_connection=local tunectl_launcher=slurm >>"$INVENTORY"
    export NPM_TOKEN=marked SBATCH_ACCOUNT=team
    # shellcheck disable=SC2016 # the host expands them
    local script='echo "[$NPM_TOKEN] [$SBATCH_ACCOUNT]"'
    run -0 "$PIPE" "$INVENTORY" here "$script" </dev/null
    assert_contains "$output" '[marked] [team]'
    run -0 "$PIPE" "$INVENTORY" login "$script" </dev/null
    assert_contains "$output" '[] [team]'
}

@test "a name that ssh cannot resolve points to the inventory" {
    printf '%s\n' '#!/bin/sh' 'echo "ssh: Could not resolve hostname gpus: Name or service not known" >&2' 'exit 255' >ssh
    chmod +x ssh
    prepare_sshds
    reach gpus tunectl_transport=openssh "ansible_ssh_executable=$PWD/ssh"
    assert_refused TUNECTL_INVENTORY
}

@test "a host's name stays text" {
    start_sshd gpu
    sed "s/^gpu /'-o\$(touch\${IFS}oops);x' /" "$INVENTORY" >odd
    for transport in libssh2 openssh; do
        printf '%s\n' '[all:vars]' "tunectl_transport=$transport" >>odd
        run -0 "$PIPE" odd all 'echo reached' </dev/null
        assert_reached $transport
    done
    [ ! -e oops ]
}
