# Two checkouts on one machine whose gates have one name.
load helpers/common
load helpers/sshd
load helpers/jobs

setup() {
    isolate
    git init -q A
    git init -q B
    # A launch waits while the file `hold` is in the test's folder.
    sed "s|^    usleep|    while (!access(\"$PWD/hold\", F_OK)) usleep(1000);\n&|" \
        "$ROOT/tests/fixtures/export/twice.c" >A/twice.c
    tunectl run -q A/twice.c
    tunectl export -q A/twice.c --format json -o A/winners.json
    echo '[{name: ci, timeout: 10m, tasks: [{tune: twice.c, baseline: winners.json, fail-slower: 100000%}]}]' >A/gate.yml
    cp A/{twice.c,winners.json,gate.yml} B
    touch hold
}

teardown() {
    rm -f "$BATS_TEST_TMPDIR/work/hold"
    teardown_jobs
}

within() { env -C "$1" "$TUNECTL_BIN" "${@:2}"; }
start_gate() { within "$1" run twice.c --detach --name ci --timeout 10m --baseline winners.json --fail-slower 100000% "${@:2}"; }
spoil() { sed -i 's/2 \* x/3 * x/' "$1/twice.c"; }
jobs_are() { [ "$(tunectl jobs --json | wc -l)" = "$1" ]; }

@test "a named gate is joined only with the same problems, baseline and threshold" {
    local first
    first=$(start_gate A)
    echo '/* a comment */' >>B/twice.c
    assert_equal "$(start_gate B)" "$first"
    start_gate B --fail-slower 200000%
    jq '.winners[0].time_ms *= 2' A/winners.json >B/winners.json
    start_gate B
    jobs_are 4
    # These three race one problem into one cache, and each finds its own race there.
    rm hold
    local job
    for job in $(tunectl jobs --json | jq -r 'select(.name == "ci").job'); do
        run -0 --separate-stderr tunectl wait "$job" --json
        assert_equal "$(events baseline .status)" ok
    done
}

@test "a named gate is not joined from another host's settings" {
    local first
    echo 'box ansible_connection=local' >A/inventory
    echo 'box ansible_connection=local tunectl_env="MODE=slow"' >B/inventory
    first=$(start_gate A -i inventory --hosts box)
    assert_equal "$(start_gate A -i inventory --hosts box)" "$first"
    run -0 --separate-stderr start_gate B -i inventory --hosts box
    refute_contains "$output" "$first"
}

@test "a file that only one checkout cannot read is not excused by the other's job" {
    local first
    first=$(start_gate A)
    run -3 --separate-stderr start_gate B absent.c
    refute_contains "$output" "$first"
}

@test "wait gives each checkout the verdict of its own gate" {
    spoil A
    start_gate A
    start_gate B
    rm hold
    run -5 within A wait ci
    run -0 within B wait ci
    run -5 within A wait
}

@test "each checkout's playbook gets its own verdict" {
    spoil B
    in_background first play A/gate.yml
    local first=$PID
    eventually jobs_are 2
    in_background second play B/gate.yml
    eventually jobs_are 3
    rm hold
    finish first "$first" 0
    finish second "$PID" 5
}

@test "a playbook whose kernel has changed does not join its earlier play" {
    in_background first play A/gate.yml
    local first=$PID
    eventually jobs_are 2
    spoil A
    in_background second play A/gate.yml
    eventually jobs_are 3
    rm hold
    finish first "$first" 0
    finish second "$PID" 5
}

@test "the records of plays that are long over are forgotten" {
    rm hold
    local plays=$HOME/.local/state/tunectl/plays
    tunectl play -q A/gate.yml
    touch -d '2 days ago' "$plays"/*
    tunectl play -q B/gate.yml
    assert_equal "$(jq -r .playbook "$plays"/*.json)" "$(realpath B/gate.yml)"
}
