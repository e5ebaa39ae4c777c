# A host that turns unruly in the middle of a shared search fails alone.
# shellcheck disable=SC2016,SC2154 # the hosts expand what is quoted; `run` sets $stderr

load helpers/common
load helpers/sshd
load helpers/jobs

setup() {
    setup_jobs
    sed -i 's/X: \[.*/X: [4, 1, 2, 3, 5, 6, 7, 8, 9, 10]/' nap.c
    start_host alpha
}
teardown() { teardown_jobs; }

# Leaves beta at its gate, with half of a detached search. Its next logins run the file `mischief`.
hold_beta() {
    start_sshd beta --rc "export NAP_GATE='$BATS_TEST_TMPDIR/gate-beta'; . '$PWD/mischief'"
    : >mischief
    close_gate beta
    run -0 --separate-stderr tune all --detach
    await_gate beta
}

assert_beta_fails_alone() { # CAUSE
    run -3 --separate-stderr tunectl wait --json
    assert_equal "$(events host_error .host)" beta
    assert_contains "$(events host_error .message)" "$1"
    assert_equal "$(stored_trials)" "$(seq 10 | xargs)"
    assert_nap_won
}

@test "endless output after the relay's first words" {
    hold_beta
    # The relay's status, its first event and the like fit in what is let through.
    echo 'sh -c "$SSH_ORIGINAL_COMMAND" | { dd bs=1 count=600 2>/dev/null; yes; }; exit' >mischief
    assert_beta_fails_alone 'the host sent garbage'
}

@test "endless output on stderr" {
    hold_beta
    echo 'exec yes >&2' >mischief
    assert_beta_fails_alone ''
}

@test "a journal that goes on and on without a trial" {
    hold_beta
    kill -KILL "$(supervisor_of beta)"
    local journal
    journal=$(job_folders beta)/journal.jsonl
    jq -sc '.[-1] as $last | range(1; 100000) |
        {event: "note", level: "detail", message: "again", stream: $last.stream, seq: ($last.seq + .)}' \
        "$journal" >notes
    cat notes >>"$journal"
    assert_beta_fails_alone 'events without end'
}
