load helpers/common
load helpers/sshd
load helpers/jobs

setup() {
    setup_jobs
    start_host alpha
    close_gate alpha
}
teardown() { teardown_jobs; }

detach() {
    run -0 --separate-stderr tune alpha --detach "$@"
    assert_equal "$(jq -r .event <<<"$output")" job
    JOB=$(events job .job)
    await_gate alpha
}

run_to_the_gate() {
    tune_in_background first alpha "$@"
    await_gate alpha
    eventually has_trials first 3
    JOB=$(head -1 first.out | jq -r .job)
}

assert_each_stored_once() { assert_equal "$(stored_trials)" '1 2 3 4 5 6'; }

@test "a detached job is listed, fetched and waited for" {
    detach --name nightly
    assert_equal "$(job_state "$JOB")" running
    run -4 tunectl best nap.c
    assert_contains "$output" "\`tunectl wait $JOB\` stores them"
    cp nap.c other.c
    run -4 tunectl best other.c
    refute_contains "$output" "$JOB"
    run -0 --separate-stderr tunectl fetch --json
    assert_equal "$(count_events trial)" 3
    assert_equal "$(events best .provisional)" true

    open_gate alpha
    eventually job_is "$JOB" ready
    rm nap.c nap.h "$INVENTORY"
    run -0 --separate-stderr tunectl wait nightly --json
    assert_equal "$(tried)" '1 2 3 4 5 6'
    assert_nap_won
    assert_each_stored_once
    assert_equal "$(job_state "$JOB")" 'done'
    assert_equal "$(job_folders alpha)" ''

    stop_sshd alpha
    run -0 --separate-stderr tunectl wait "${JOB%??}" --json
    assert_nap_won
    assert_equal "$(events 'done' '[.job, .evaluated]')" "[\"$JOB\",6]"
}

@test "Ctrl-C cancels a run, and the next one carries on" {
    run_to_the_gate
    kill -INT "$PID"
    finish first "$PID" 130
    assert_equal "$(events 'done' .evaluated)" 3
    assert_equal "$(job_state "$JOB")" cancelled
    eventually no_process_is_left

    open_gate alpha
    run -0 --separate-stderr tune alpha
    assert_equal "$(events 'done' '[.evaluated, .reused]')" '[3,3]'
    assert_nap_won
}

@test "cancel stops a job that another command follows" {
    run_to_the_gate
    run -0 tunectl cancel "$JOB"
    finish first "$PID" 130
    assert_equal "$(stored_trials | wc -w)" 3
    eventually no_process_is_left
}

@test "a closed terminal leaves the job running, and so does Ctrl-C in wait" {
    run_to_the_gate
    kill -HUP "$PID"
    finish first "$PID" 129
    in_background second wait --json
    eventually has_trials second 3
    kill -INT "$PID"
    finish second "$PID" 130
    assert_equal "$(job_state "$JOB")" running
}

@test "a closed stdout does not stop a run" {
    open_gate alpha
    tune alpha | head -1
    assert_each_stored_once
    assert_equal "$(open_jobs)" ''
}

@test "after a killed controller the same command joins the job" {
    run_to_the_gate
    kill -KILL "$PID"
    tune_in_background second alpha
    eventually grep -q joining second.err
    open_gate alpha
    finish second "$PID" 0
    assert_equal "$(events 'done' '[.job, .evaluated, .reused]')" "[\"$JOB\",3,3]"
    assert_nap_won
    assert_each_stored_once
}

@test "after an edit to the reference the same command does not join the job" {
    sed -i 's/^args:/verify: {host: expect, source: expect.c}\n&/' nap.c
    echo 'void expect(int *y, int n) { for (int i = 0; i < n; i++) y[i] = i + 1; }' >expect.c
    run_to_the_gate
    kill -KILL "$PID"
    sed -i 's/i + 1/i + 2/' expect.c
    tune_in_background second alpha
    eventually test -s second.out
    open_gate alpha
    finish second "$PID" 1
    assert_equal "$(events best .config)$(events trial .status | sort -u)" wrong_result
}

@test "after a lost supervisor the same command brings its trials home" {
    detach
    kill -KILL "$(supervisor_of alpha)"
    open_gate alpha
    eventually job_is "$JOB" lost
    run -0 --separate-stderr tune alpha
    assert_equal "$(events 'done' '[.evaluated, .reused]')" '[3,3]'
    assert_each_stored_once
    assert_equal "$(open_jobs)$(job_folders alpha)" ''
}

@test "a supervisor that dies while a controller is attached is replaced" {
    run_to_the_gate
    kill -KILL "$(supervisor_of alpha)"
    open_gate alpha
    finish first "$PID" 0
    assert_equal "$(tried)" '1 2 3 4 5 6'
    assert_nap_won
}

@test "a host that needs the sources late gets them as they were when the job began" {
    run_to_the_gate
    echo 'no longer C' >nap.h
    find "$SSHD_DIR/alpha/work" -path '*/blobs/*' -type f -delete
    kill -KILL "$(supervisor_of alpha)"
    open_gate alpha
    finish first "$PID" 0
    assert_nap_won
}

@test "a broken connection is mended" {
    run_to_the_gate
    restart_sshd alpha
    open_gate alpha
    finish first "$PID" 0
    assert_equal "$(tried)" '1 2 3 4 5 6'
}

@test "a host that stays away leaves the job to a later wait" {
    run_to_the_gate --reconnect 10ms
    stop_sshd alpha
    finish first "$PID" 1
    assert_equal "$(job_state "$JOB")" unreachable
    restart_sshd alpha
    open_gate alpha
    run -0 --separate-stderr tunectl wait --json
    assert_nap_won
    assert_each_stored_once
}

@test "--name joins a live job, and both controllers see it end" {
    run_to_the_gate --name nightly
    local first=$PID
    tune_in_background second alpha --name nightly
    eventually grep -q joining second.err
    open_gate alpha
    finish first "$first" 0
    assert_nap_won
    finish second "$PID" 0
    assert_nap_won
    assert_equal "$(events job .job)" "$JOB"
    assert_equal "$(tunectl jobs --json | wc -l)" 1
}

@test "a run does not put away a job that a wait is about to take over" {
    run_to_the_gate
    local first=$PID
    in_background waiter wait --json
    local waiter=$PID
    eventually has_trials waiter 3
    kill -STOP "$waiter"
    kill -KILL "$first" "$(supervisor_of alpha)"
    open_gate alpha
    eventually job_is "$JOB" lost
    run -0 --separate-stderr tune alpha
    kill -CONT "$waiter"
    finish waiter "$waiter" 0
    assert_nap_won
    assert_each_stored_once
}

@test "--cancel-on-exit stops the job even when the controller is killed" {
    run_to_the_gate --cancel-on-exit
    kill -KILL "$PID"
    eventually no_process_is_left
    run -130 --separate-stderr tunectl wait --json
    assert_equal "$(count_events trial)" 3
}

@test "a cache that cannot be written loses nothing" {
    detach
    open_gate alpha
    mkdir -p "$HOME/.local/share/tunectl/cache"
    touch "$HOME/.local/share/tunectl/cache/v1"
    run -1 --separate-stderr tunectl wait --json
    rm "$HOME/.local/share/tunectl/cache/v1"
    run -0 --separate-stderr tunectl wait --json
    assert_nap_won
    assert_each_stored_once
}

@test "an unknown job and a newer record are refused" {
    run -2 tunectl wait
    run -2 tunectl cancel nothing
    assert_contains "$output" "there is no job 'nothing'"
    mkdir -p "$HOME/.local/state/tunectl/jobs/future"
    echo '{"format": 2}' >"$HOME/.local/state/tunectl/jobs/future/job.json"
    run -1 tunectl wait future
    assert_contains "$output" 'has format 2'
}
