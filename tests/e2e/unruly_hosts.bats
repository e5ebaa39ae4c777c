# A host that sends garbage or endless output fails alone.
# shellcheck disable=SC2016,SC2154 # the hosts expand what is quoted; `run` sets $stderr

load helpers/common
load helpers/sshd
load helpers/jobs

setup() {
    setup_jobs
    sed -i 's/X: \[.*/X: [4, 1, 2, 3, 5, 6, 7, 8, 9, 10]/' nap.c
    start_host alpha
}

teardown() {
    : >mischief # so that what beta still holds can be cancelled at once
    teardown_jobs
}

# Leaves beta at its gate, with half of a detached search. Its next logins run the file `mischief`.
hold_beta() {
    start_sshd beta --rc "export NAP_GATE='$BATS_TEST_TMPDIR/gate-beta'; . '$PWD/mischief'"
    : >mischief
    close_gate beta
    run -0 --separate-stderr tune all --detach
    await_gate beta
}

assert_beta_failed_alone() { # CAUSE
    assert_equal "$(events host_error .host)" beta
    assert_contains "$(events host_error .message)" "$1"
    assert_equal "$(stored_trials)" "$(seq 10 | xargs)"
    assert_nap_won
}

@test "endless output after the relay's first words" {
    hold_beta
    # The bootstrap's lines fit in what is let through.
    echo 'sh -c "$SSH_ORIGINAL_COMMAND" | { dd bs=1 count=600 2>/dev/null; yes; }; exit' >mischief
    run -3 --separate-stderr tunectl wait --json
    assert_beta_failed_alone 'the host sent garbage'
}

@test "endless output on stderr" {
    start_sshd beta --rc 'exec yes >&2' tunectl_link_timeout=1s
    run -3 --separate-stderr tune all
    assert_beta_failed_alone 'the host was silent'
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
    run -3 --separate-stderr tunectl wait --json
    assert_beta_failed_alone 'events without end'
}
