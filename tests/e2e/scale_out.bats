load helpers/common
load helpers/sshd
load helpers/jobs

setup() {
    setup_jobs
    sed -i 's/X: \[.*/X: [4, 1, 2, 3, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]/' nap.c
    ALL=$(seq 14 | xargs)
    start_host alpha
    start_host beta
}
teardown() { teardown_jobs; }

trials_by_host() { events trial .host | sort | uniq -c | xargs; }

is_asked_for_work() { grep -rqs '"share"' "$(job_folders "$1")/inbox"; }
has_read_its_inbox() { ! is_asked_for_work "$1"; }

# --detach waits for both hosts, so each has half of the work however slowly it answers.
detach() { run -0 --separate-stderr tune all --detach "$@"; }

@test "equal hosts share a detached search, and wait races the finalists" {
    detach
    eventually job_is "$(events job .job)" ready
    run -0 --separate-stderr tunectl fetch --json
    assert_equal "$(tried)" "$ALL"
    assert_equal "$(trials_by_host)" '7 alpha 7 beta'
    assert_equal "$(events best .provisional)" true

    echo 'no longer C' >nap.h.new && mv nap.h nap.h.old && mv nap.h.new nap.h
    run -0 --separate-stderr tunectl wait --json
    assert_nap_won
    mv nap.h.old nap.h
    run -0 --separate-stderr tune all
    assert_equal "$(events best .cached)" true
}

@test "--trials is a total over all hosts" {
    run -0 --separate-stderr tune all --strategy random --trials 7
    assert_equal "$(tried | wc -w)" 7
    run -0 --separate-stderr tune all --strategy random --trials 7
    assert_equal "$(events best .cached)" true
}

@test "with enough shapes each host gets whole ones" {
    detach --param X=3,4 --shape N=4 --shape N=8
    run -0 --separate-stderr tunectl wait --json
    assert_equal "$(events trial '[.shape.N, .host]' | sort -u | wc -l)" 2
    assert_equal "$(trials_by_host)" '2 alpha 2 beta'
    assert_equal "$(events best .provisional | xargs)" 'false false'
}

@test "a host that has finished takes work from a slow one" {
    close_gate beta
    detach
    await_gate beta
    kill -STOP "$(supervisor_of beta)" # so that the request can be seen before it is taken
    in_background waiter wait --json
    eventually is_asked_for_work beta
    kill -CONT "$(supervisor_of beta)"
    eventually has_read_its_inbox beta
    open_gate beta
    finish waiter "$PID" 0
    assert_equal "$(stored_trials)" "$ALL"
    (($(count_events trial '.host == "alpha"') > 7))
    assert_nap_won
}

@test "a dead host's work goes to the others" {
    close_gate beta
    detach
    await_gate beta
    stop_sshd beta
    run -3 --separate-stderr tunectl wait --json
    assert_equal "$(tried)" "$ALL"
    assert_equal "$(events host_error .host)" beta
    assert_nap_won

    restart_sshd beta
    run -3 --separate-stderr tunectl wait --json
    assert_equal "$(open_jobs)$(job_folders beta)" ''
}

@test "a host whose journal does not fit the problem fails alone" {
    close_gate beta
    detach
    await_gate beta
    kill -KILL "$(supervisor_of beta)"
    local journal
    journal=$(echo "$(job_folders beta)"/journal*)
    sed -i '0,/"config":{"X":/s//"config":{"X":99/' "$journal"
    run -3 --separate-stderr tunectl wait --json
    assert_equal "$(events host_error '[.host, (.message | test("does not fit"))]')" '["beta",true]'
    assert_equal "$(tried)" "$ALL"
    assert_nap_won
}

@test "a reference that fails on one host crowns nobody from the other's share" {
    start_sshd gamma --rc 'export NAP_BROKEN=1'
    sed -i 's/pass_gate(X);/if (getenv("NAP_BROKEN")) abort();/' nap.c
    run -0 --separate-stderr tune alpha,gamma --detach
    run -1 --separate-stderr tunectl wait --json
    assert_contains "$(events search .message)" 'the reference, failed'
    assert_equal "$(count_events best)" 0
}

@test "an architecture that no host has is an error" {
    run -2 --separate-stderr tune sm_35
    assert_contains "${stderr?}" sm_35
    assert_equal "$(count_events trial)" 0
}
