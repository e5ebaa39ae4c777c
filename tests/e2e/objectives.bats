# Objectives other than the time. tests/gpu/sharing.bats measures those that need a GPU.
load helpers/common
load helpers/stand_in

setup() {
    isolate
    cp "$ROOT/tests/fixtures/queue/jitter.c" .
}

tune_for() { # FILE SPEC [FLAG]...
    echo "$2" >"${1%.*}.tune.yml"
    run -0 --separate-stderr tunectl run --json --strategy exhaustive "$1" "${@:3}"
}

@test "p99 prefers the steady config, and measures only what the cache cannot rule out" {
    tune_for jitter.c 'objective: time'
    assert_equal "$(events best '[.config.MODE, .p99_ms]')" '["SPIKY",null]'
    tune_for jitter.c 'objective: p99'
    assert_equal "$(events best '[.config.MODE, .objective, .p99_ms >= .time_ms, .time_ms > .default_ms]')" '["STEADY","p99",true,true]'
    assert_equal "$(events best '.default_figures.p99_ms >= 60')" true
    assert_equal "$(events trial 'select(.config.MODE == "SLOW")')" ''
    assert_contains "$(tunectl best jitter.c)" ' p99 '
    tune_for jitter.c 'objective: p99'
    assert_equal "$(events 'done' .evaluated) $(events best '[.config.MODE, .cached]')" '0 ["STEADY",true]'
    tune_for jitter.c 'objective: time'
    assert_equal "$(events 'done' .evaluated) $(events best '[.config.MODE, .cached]')" '0 ["SPIKY",true]'
}

@test "a metric can crown the slowest config, even one that was dropped as slow before" {
    tune_for jitter.c 'objective: max rate'
    assert_equal "$(events best .config.MODE) $(events trial 'select(.config.MODE == "SLOW").pruned')" 'SPIKY true'
    tune_for jitter.c 'objective: min bytes'
    assert_equal "$(events best '[.config.MODE, .metrics.bytes, .time_ms >= 90]')" '["SLOW",100,true]'
    tune_for jitter.c 'objective: max loss'
    assert_equal "$(events best .config.MODE)" SPIKY
    tune_for jitter.c 'objective: max bytes' # a tie, which the time breaks
    assert_equal "$(events best .config.MODE)" SPIKY
}

@test "what needs a GPU is refused on the CPU" {
    local spec
    for spec in 'objective: energy' 'objective: throughput' 'timing: {streams: 2}' 'timing: {sm_share: 50}'; do
        echo "$spec" >jitter.tune.yml
        run -2 tunectl run jitter.c
        assert_contains "$output" 'needs a GPU'
    done
}

@test "throughput is kept apart for each number of streams, and time_ms stays the time alone" {
    use_stand_in_gpus
    local few=(--param 'BLOCK=32,64,128' --param STEP=1)
    tune_for k.cu '{objective: throughput, timing: {streams: 2}}' "${few[@]}"
    assert_equal "$(events best '[.config.BLOCK, .time_ms, .throughput, .streams]')" '[128,1,2000,2]'
    tune_for k.cu '{objective: throughput, timing: {streams: 8}}' "${few[@]}"
    assert_equal "$(events 'done' .evaluated) $(events best '[.config.BLOCK, .time_ms, .throughput]')" '3 [32,2.5,3200]'
    assert_contains "$(tunectl best k.cu "${few[@]}")" '3200/s on 8 streams'
    tune_for k.cu 'timing: {streams: 8}' "${few[@]}"
    assert_equal "$(events 'done' .evaluated) $(events best '[.config.BLOCK, .throughput]')" '0 [128,2000]'
}

@test "energy is power times time, and a GPU without a counter says so" {
    use_stand_in_gpus
    tune_for k.cu 'objective: energy' --param BLOCK=32,512 --param STEP=1
    assert_equal "$(events best '[.config.BLOCK, .time_ms, .energy_j > 0.12]')" '[32,2.5,true]'
    touch no-meter
    run -1 tunectl run k.cu --retune
    assert_contains "$output" "NVML gives no count of this GPU's energy"
}

@test "a share of the SMs is another problem, and an old driver is named" {
    use_stand_in_gpus
    tune_for k.cu 'timing: {sm_share: 100}' --param BLOCK=128
    echo 'timing: {sm_share: 50%}' >k.tune.yml
    run -1 tunectl run k.cu --param BLOCK=128
    assert_contains "$output" 'too old for timing.sm_share'
}
