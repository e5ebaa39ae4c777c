# Results that are still on a host, and failures that -q must not hide.
# shellcheck disable=SC2154 # `run` sets $stderr
load helpers/common
load helpers/sshd
load helpers/jobs

setup() { setup_jobs; }
teardown() { teardown_jobs; }

start_here() {
    close_gate here
    NAP_GATE=$BATS_TEST_TMPDIR/gate-here tunectl run nap.c --strategy exhaustive --timeout 10m --detach >job
    await_gate here
}

@test "deleting the cache folders during a job and before its fetch loses nothing" {
    start_host alpha tunectl_workdir=
    delete() { rm -rf "$HOME/.cache" "$SSHD_DIR/alpha/home/.cache"; }
    close_gate alpha
    run -0 --separate-stderr tune alpha --detach
    await_gate alpha
    delete
    open_gate alpha
    eventually job_is "$(events job .job)" ready
    delete
    run -0 --separate-stderr tunectl fetch --json -q
    assert_equal "$stderr" ''
    assert_nap_won
    assert_equal "$(stored_trials)" '1 2 3 4 5 6'
}

@test "a job that still runs under the cache folder is followed, and clean covers that folder" {
    XDG_STATE_HOME=$HOME/.cache start_here
    mkdir -p "$HOME/.local/state/tunectl"
    mv "$HOME/.cache/tunectl/jobs" "$HOME/.local/state/tunectl"
    run -0 tunectl clean --json
    assert_equal "$(events clean .live_jobs)" 1
    job_is "$(<job)" running
    open_gate here
    run -0 --separate-stderr tunectl wait --json -q
    assert_equal "$stderr" ''
    assert_nap_won
    tunectl clean
    test ! -e "$HOME/.cache/tunectl/host"
    test ! -e "$HOME/.local/state/tunectl/host"
}

@test "the cache folder gets no job, even where the state folder cannot be used" {
    mkdir -p "$HOME/.cache/tunectl/host" "$HOME/.local/state/tunectl"
    touch "$HOME/.local/state/tunectl/host"
    run -0 tunectl hosts --json
    assert_equal "$(events host .workdir)" "$TMPDIR/tunectl-$UID"
}

@test "trials that went with their job's folder are called lost, under -q too" {
    local command
    for command in fetch cancel; do
        tunectl run nap.c --param X=3 --tag "$command" --detach >job
        eventually job_is "$(<job)" ready
        rm -r "$HOME/.local/state/tunectl/host/jobs"
        run --separate-stderr tunectl "$command" -q "$(<job)"
        assert_contains "$stderr" 'trials that were not fetched are lost'
        refute_contains "$stderr" kept
    done
}

@test "a job that somebody else cancelled is reported under -q" {
    start_here
    run -0 tunectl cancel -q "$(<job)"
    assert_equal "$output" ''
    run -130 tunectl wait -q
    assert_contains "$output" 'was cancelled'
}

@test "a remote that fails is reported under -q, and a missing mount point is not made" {
    touch file
    local remote
    for remote in "$PWD/file/cache" mnt/team/ "file://$PWD/mnt/team/cache"; do
        run -0 --separate-stderr tunectl run nap.c --param X=3 --remote "$remote" -q
        assert_contains "$stderr" 'cannot reach its parent folder'
        run -1 tunectl cache push "$remote" -q
        assert_contains "$output" 'mount or create that folder'
    done
    echo 'tasks: [{pull: mnt/team}, {push: mnt/team}]' >play.yml
    run -1 tunectl play -q play.yml
    assert_contains "$output" 'cannot pull from'
    assert_contains "$output" 'cannot push to'
    test ! -e mnt

    mkdir mnt
    run -0 tunectl run nap.c --param X=3 --remote mnt/team/ -q
    assert_equal "$output" ''
    test -d mnt/team/v1
}
