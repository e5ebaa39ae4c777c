# What every executor must do. A new folder in agent-payload/executor fails here until
# helpers/executors.bash names its kernels.
load helpers/common
load helpers/executors

setup() { isolate; }

for_each_executor() {
    local folder
    for folder in "$ROOT"/agent-payload/executor/*/; do
        EXECUTOR=$(basename "$folder")
        echo "the executor: $EXECUTOR"
        mkdir "$BATS_TEST_TMPDIR/$EXECUTOR"
        cd "$BATS_TEST_TMPDIR/$EXECUTOR" || return
        HOME=$PWD
        set_scene
        "$@"
    done
}

tune() { run -0 --separate-stderr tunectl run --json --hosts box "$@"; }
needs_nvrtc() { tunectl hosts localhost --json | grep -q '"nvrtc"' || skip 'NVRTC is not installed'; }
is_gone() { [[ $(ps -o state= -p "$1") != [RSD] ]]; }

costs_only_itself() { # FATE STATUS [FLAG]...
    FATE=$1 tune "${FAILING[$EXECUTOR]}" "${@:3}"
    assert_equal "$(statuses)" "64 $2 128 ok 256 ok"
    assert_equal "$(events best '[.config.BLOCK, .provisional]')" '[128,false]'
}

@test "a wrong result costs only its config" { for_each_executor costs_only_itself wrong wrong_result; }

@test "a crash costs only its config" { for_each_executor costs_only_itself crash crash; }

ends_a_hang() {
    costs_only_itself hang timeout --timeout 2s
    eventually is_gone "$(<hanging)"
}

@test "a hang costs only its config, and its process is ended" { for_each_executor ends_a_hang; }

makes_way() {
    touch foreign
    tune "${ON_GPU[$EXECUTOR]}"
    assert_equal "$(events waiting .for | sort -u) $(events best .disturbed)" 'foreign_work true'
    rm foreign
    tune "${ON_GPU[$EXECUTOR]}"
    assert_equal "$(events 'done' .evaluated) $(events best .disturbed) $(count_events waiting)" '3 null 0'
}

@test "foreign work is waited for, and times taken beside it are not reused" {
    needs_nvrtc
    for_each_executor makes_way
}

cools_down() {
    touch hot # until the sixth launch, and a launch takes 50 ms meanwhile
    tune "${ON_GPU[$EXECUTOR]}"
    [ ! -e hot ]
    assert_equal "$(events trial '[.config.BLOCK, .time_ms] | @tsv' | sort -n | xargs)" '64 2 128 1 256 3'
}

@test "times taken while the GPU throttles are thrown away" {
    needs_nvrtc
    for_each_executor cools_down
}

stops_at_once() {
    local job
    job=$(FATE=hang tunectl run --hosts box --detach --timeout 10m "${FAILING[$EXECUTOR]}")
    eventually test -s hanging
    run -0 --separate-stderr tunectl cancel "$job" --json
    assert_equal "$(events 'done' .cancelled)" true
    refute_contains "$(statuses)" 64
    eventually is_gone "$(<hanging)"
    local kept
    kept=$(count_events trial)
    FATE=hang tune "${FAILING[$EXECUTOR]}" --timeout 2s
    assert_equal "$(events 'done' '[.reused, .evaluated]')" "[$kept,$((3 - kept))]"
}

@test "a cancel ends a launch, and keeps the trials so far" { for_each_executor stops_at_once; }
