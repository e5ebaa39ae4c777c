# shellcheck disable=SC2016,SC2154 # the provider's script expands its own; bats sets $stderr
load helpers/common
load helpers/sshd
load helpers/jobs

# The example provider, behind a script that logs each call and runs ./before-VERB if that exists.
setup() {
    setup_jobs
    cat >provider <<EOF
#!/bin/sh
cd '$PWD'
echo "\$2" >>calls
[ ! -e "before-\$2" ] || . "./before-\$2"
exec '$ROOT/inventories/providers/local-sshd' "\$@"
EOF
    chmod +x provider
    export INVENTORY=$PWD/inventory
    add_provider 1
}

teardown() {
    rm -f before-*
    teardown_jobs
    tunectl clean -q --unfetched
}

add_provider() { # NODES [VARIABLE=VALUE]...
    host_line cloud "tunectl_provider=./provider $1" tunectl_queue_dir=none \
        "tunectl_env=NAP_GATE=$BATS_TEST_TMPDIR/gate-cloud" "${@:2}" >"$INVENTORY"
}

no_sshd_is_left() { ! pgrep -f "sshd.* $HOME/" >/dev/null; }
leases() { tunectl jobs --json | jq -r 'select(.event == "lease").state'; }

assert_released() {
    assert_equal "$(xargs <calls)" "${1:-up down}"
    assert_equal "$(leases)" ''
    eventually no_sshd_is_left
}

@test "a provider's hosts share the work, and go down once the results are stored" {
    add_provider 2
    echo "'$TUNECTL_BIN' best nap.c --json >at-down; cat >given" >before-down
    run -0 --separate-stderr tune cloud
    assert_equal "$(tried)" '1 2 3 4 5 6'
    assert_equal "$(events search '.hosts[]' | sort | xargs)" 'cloud/node1 cloud/node2'
    assert_equal "$(jq -c '[.config.X, .provisional]' at-down)" '[3,false]'
    grep -q '^node2 ' given
    assert_released
}

@test "down follows an up that fails or prints nonsense, and other hosts go on" {
    echo 'echo "out of capacity" >&2; exit 7' >before-up
    run -1 --separate-stderr tune cloud
    assert_contains "$(events host_error .message)" 'exit status 7): out of capacity'
    echo 'echo "[starting"' >before-up
    run -3 --separate-stderr tune cloud,localhost
    assert_contains "$(events host_error .message)" 'printed no inventory'
    assert_equal "$(events 'done' .failed_hosts)" 1
    assert_nap_won
    assert_released 'up down up down'
}

@test "down follows a kernel that fails, and hosts that cannot be reached" {
    sed -i 's/y\[i\] = i + 1;/oops/' nap.c
    run -1 tune cloud --param X=3
    echo 'echo "gone ansible_host=127.0.0.1 ansible_port=1"; exit' >before-up
    run -1 tune cloud
    assert_released 'up down up down'
}

@test "down follows Ctrl-C, during the job and during up" {
    close_gate cloud
    tune_in_background first cloud
    await_gate cloud
    assert_equal "$(leases)" 'in use'
    run -0 tunectl clean
    assert_contains "$output" spared
    kill -INT "$PID"
    finish first "$PID" 130
    assert_equal "$(stored_trials | wc -w)" 3

    echo 'touch slow; sleep 600' >before-up
    tune_in_background second cloud
    eventually test -e slow
    kill -INT "$PID"
    finish second "$PID" 130
    assert_released 'up down up down'
}

@test "what a killed tunectl left shows in jobs, and clean stores its results and releases it" {
    close_gate cloud
    tune_in_background first cloud
    await_gate cloud
    kill -KILL "$PID"
    finish first "$PID" 137
    run -0 tunectl jobs
    assert_contains "$output" 'left running'
    run -0 --separate-stderr tunectl clean -i "$INVENTORY" --hosts cloud --json
    assert_equal "$(events released .host)" cloud
    assert_equal "$(stored_trials | wc -w)" 3
    assert_released
}

@test "a detached job keeps its hosts until wait, and its name brings up no more" {
    close_gate cloud
    run -0 --separate-stderr tune cloud --detach --name nightly
    local job=$output
    await_gate cloud
    run -0 --separate-stderr tune cloud --detach --name nightly
    assert_equal "$output" "$job"
    tunectl fetch -q
    tunectl clean -q
    assert_equal "$(leases)" detached
    open_gate cloud
    run -0 --separate-stderr env -C / "$TUNECTL_BIN" wait --json
    assert_nap_won
    assert_released
}

@test "a down that fails is an error, and clean tries again" {
    echo 'echo "the API is away" >&2; exit 1' >before-down
    run -3 --separate-stderr tune cloud --param X=3
    assert_contains "$stderr" 'may still be running'
    assert_equal "$(leases)" 'left running'
    run -3 tunectl clean
    rm before-down
    run -0 tunectl clean
    assert_released 'up down down down'
}

@test "nothing is brought up to be looked at" {
    run -0 tune cloud --dry-run
    assert_contains "$output" 'would be brought up'
    run -0 tunectl hosts -i "$INVENTORY"
    run -2 tune sm90
    add_provider 1 tunectl_arch=sm100
    run -2 tune sm90
    test ! -e calls
    run -0 tune sm100 --dry-run
    assert_contains "$output" 'would be brought up'
}

@test "a launcher's variables are checked" {
    refused() {
        host_line cloud ansible_connection=local "${@:2}" >"$INVENTORY"
        run ! --separate-stderr tune cloud
        assert_contains "$stderr" "$1"
    }
    refused 'direct, slurm, kubernetes or provider' tunectl_launcher=pbs
    refused "'./absent' is missing" tunectl_provider=./absent
    refused 'names no image' tunectl_launcher=kubernetes
    refused "tunectl_slurm_nodes is '0'" tunectl_launcher=slurm tunectl_slurm_nodes=0
    refused "tunectl_slurm_time is 'long'" tunectl_launcher=slurm tunectl_slurm_time=long
    assert_equal "$(leases)" ''
}
