# shellcheck disable=SC2154 # bats sets $stderr
# A --budget that is too short for the job.
load helpers/common
load helpers/sleeper

setup() { isolate; }

final_shapes() { events best 'select(.provisional | not) | .shape.N' | xargs; }
unreached() { events search 'select(.end == "unreached") | .shape.N' | xargs; }

@test "a job begins no shape or kernel after its budget, and names those that it left" {
    sleeper one.c '[3, 2, 1]' 'range(1, 101)' 'usleep(P * 5000)'
    sleeper two.c '[3, 2, 1]' 7 'usleep(P * 5000)'
    run ! --separate-stderr tunectl run one.c two.c --budget 1ms --json -q
    assert_equal "$(events trial '[.kernel, .shape.N]' | uniq)" '["one",1]'
    assert_equal "$(count_events search '.end == "unreached" and .shape.N > 1')" 100
    assert_contains "$stderr" 'N=99; N=100'
    assert_contains "$stderr" 'not reached: two on'
    assert_contains "$stderr" 'run the same command again'
    run -4 tunectl best one.c --shape N=2
    refute_contains "$(tunectl jobs --all --json | jq -r .state)" 'done'
}

@test "the same command carries on until every shape has a winner that beat a rival" {
    sleeper k.c '[50, 2, 1]' '[1, 2, 3]' 'usleep(P * 1000)'
    local runs=0
    until run --separate-stderr tunectl run k.c --budget 1ms --json && ((status == 0)); do
        ((++runs < 6)) # a shape needs two trials, and a run adds at least one
        assert_equal "$(echo "$(final_shapes) $(unreached)" | xargs)" '1 2 3'
        assert_equal "$(count_events best '.config.P == 50 and (.provisional | not)')" 0
    done
    ((runs >= 2))
    assert_equal "$(final_shapes), $(count_events best '.config.P == 50')" '1 2 3, 0'
    run -0 --separate-stderr tunectl run k.c --budget 1ms --json
    assert_equal "$(count_events best .cached) $(count_events trial)" '3 0'
}

@test "a shape overruns its share rather than crown its default" {
    sleeper k.c 'range(20, 0, -1)' 'range(1, 501)' 'usleep(P * 1000)'
    run ! --separate-stderr tunectl run k.c --budget 2s --json
    assert_equal "$(count_events search '.end == "budget" and .evaluated < 2')" 0
    assert_equal "$(count_events search '.end == "budget" and .shape.N > 1 and .evaluated < 10')" 0
    assert_equal "$(events search 'select(.shape.N == 500) | .end')" unreached
}

@test "cached trials do not make a final winner of a space that has grown" {
    sleeper k.c 'range(12, 1, -1)' '[1, 2]' ''
    tunectl run -q k.c
    sleeper k.c 'range(12, 0, -1)' '[1, 2]' ''
    run -3 --separate-stderr tunectl run k.c --budget 1ms --json
    assert_equal "$(final_shapes), $(unreached)" '1, 2'
}

@test "measuring again takes the oldest shape first, and spares the others' winners" {
    sleeper k.c '[1]' '[1, 2, 3]' ''
    tunectl run -q k.c
    local shape
    for shape in 1 2 3; do
        run -3 --separate-stderr tunectl run k.c --retune --budget 1ms --json
        assert_equal "$(final_shapes)" $shape
    done
    run -0 --separate-stderr tunectl best k.c --json
    assert_equal "$(final_shapes)" '1 2 3'
}

@test "the races for a baseline keep to the budget too" {
    sleeper k.c '[2, 1]' '[1, 2, 3]' 'usleep(P * 1000)'
    tunectl run -q k.c
    tunectl export k.c --format json -o winners.json
    run --separate-stderr tunectl run k.c --baseline winners.json --fail-slower 10000% --budget 1ms --json
    assert_equal "$(unreached), $status" '2 3, 3'
}
