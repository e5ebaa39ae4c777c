# `run --baseline`, on a kernel that waits for as long as its environment or its source says.
load helpers/common

setup() {
    isolate
    cp "$ROOT/tests/fixtures/export/doze.c" .
    tunectl run -q doze.c
    tunectl export -q doze.c --format json -o winners.json
}

# A busy machine stretches a wait, so passing takes a wide margin and failing a wider one.
gate() { run "$1" --separate-stderr tunectl run doze.c --json --baseline winners.json --fail-slower 400% "${@:2}"; }

edit_winners() { jq "$1" winners.json >edited.json && mv edited.json winners.json; }

@test "a complete cache is raced again, and a winner that holds passes" {
    gate -0
    assert_equal "$(events baseline '[.status, .config, .shape, .fail_slower, .time_ms > 0]')" \
        '["ok",{"X":2},{"N":4},4,true]'
    assert_equal "$(events 'done' .evaluated)" 0
    run -0 --separate-stderr tunectl run doze.c --json
    assert_equal "$(events best .cached)" true
}

@test "a slowdown that the cache cannot know of exits with 5" {
    DOZE_EXTRA_US=150000 gate -5
    assert_equal "$(events baseline '[.status, .change > 4]')" '["slower",true]'
    assert_contains "${stderr?}" "the baseline's winner X=2 is slower by more than 400%"
}

@test "the committed winner is judged on today's source, though another now wins" {
    sed -i 's/X == 2 ? 1000 : 20000/X == 2 ? 150000 : 1000/' doze.c
    gate -5
    assert_equal "$(events baseline '[.status, .config.X]')$(events best .config.X)" '["slower",2]1'
}

@test "a winner that has become wrong does not pass, now or from the cache" {
    sed -i 's/y\[i\] = i + 1;/y[i] = i + 1 + (X == 2);/' doze.c
    gate -5
    assert_equal "$(events baseline '[.status, .trial_status]')" '["failed","wrong_result"]'
    gate -5 -q
    assert_contains "$stderr" 'now gives wrong_result'
}

@test "a winner that has left the space does not pass" {
    gate -5 --param X=1
    assert_equal "$(events baseline .status)" not_in_space
}

@test "a gate that compared nothing does not pass, and says why under -q too" {
    sed -i 's/N: 4/N: 8/' doze.c
    gate -3 -q
    assert_equal "$(events baseline .status)" missing
    assert_contains "$stderr" "lacks this shape, and has 'N=4'"
    edit_winners '.winners[0].device = "another"'
    gate -3 -q
    assert_contains "$stderr" "lacks this device, and has 'another'"
    sed -i 's/void doze/void doze2/' doze.c
    gate -3 -q
    assert_contains "$stderr" "lacks this kernel, and has 'doze'"
}

@test "every shape that is tuned must be compared, but not every winner must be tuned" {
    gate -3 --shape N=4 --shape N=8
    assert_equal "$(events baseline '"\(.shape.N) \(.status)"' | sort | xargs)" '4 ok 8 missing'
    tunectl export -q doze.c --format json -o winners.json
    gate -0
    assert_contains "$stderr" "1 of the baseline's 2 winners"
}

@test "two winners for one shape are refused, unless they are the same" {
    jq '.winners[0].time_ms *= 100' winners.json >slow.json
    gate -2 --baseline slow.json
    assert_contains "$stderr" 'two different winners'
    gate -0 --baseline winners.json
}

@test "noise in the baseline excuses no slowdown" {
    edit_winners '.winners[0] += {time_ms: 5, error_ms: 5000, fastest_ms: 1}'
    DOZE_EXTRA_US=50000 gate -3 -q
    assert_equal "$(events baseline '[.status, .noise]')" '["undecided","baseline"]'
    assert_contains "$stderr" 'the baseline is the noisy one'
}

@test "a race that is slow or noisy at first goes on until the winner is seen to hold" {
    edit_winners '.winners[0] += {time_ms: 5, error_ms: 0}'
    sed -i 's/X == 2 ? 1000 :/X == 2 ? ({ static int calls; ++calls < 6 ? 60000 : 1000; }) :/' doze.c
    gate -0 --param X=2
    assert_equal "$(events baseline '[.status, .samples > 5]')" '["ok",true]'
}

@test "a stall that outlasts a short kernel's samples does not fail it" {
    edit_winners '.winners[0] += {time_ms: 0.02, error_ms: 0}'
    sed -i 's/usleep(.*/static int calls; if (++calls < 450) usleep(50 * X);/' doze.c
    gate -0 --param X=2
}

@test "a kernel that stays too noisy to judge does not pass" {
    edit_winners '.winners[0] += {time_ms: 10, error_ms: 0}'
    sed -i 's/X == 2 ? 1000 :/X == 2 ? ({ static int calls; ++calls % 2 ? 100000 : 100; }) :/' doze.c
    gate -3 --param X=2 --budget 2s
    assert_equal "$(events baseline '[.status, .noise, .samples > 4]')" '["undecided","today",true]'
}

@test "a detached job keeps its baseline, and best's events serve as one" {
    tunectl best doze.c --json | jq -c '.time_ms = 1e-6 | .error_ms = 0' >winners.json
    local job
    job=$(tunectl run doze.c --detach --baseline winners.json)
    run -5 --separate-stderr tunectl wait "$job" --json
    assert_equal "$(events baseline '[.status, .fail_slower]')" '["slower",0.05]'
}

@test "a baseline or a threshold that cannot be used is refused before any work" {
    run -2 tunectl run doze.c --fail-slower 5%
    assert_contains "$output" 'add --baseline'
    run -2 tunectl run doze.c --baseline winners.json --fail-slower 0.05
    assert_contains "$output" 'such as 5%'
    run -2 tunectl run doze.c --baseline absent.json
    edit_winners 'del(.winners[0].time_ms)'
    gate -2
    assert_contains "$stderr" "winner 1 has no 'time_ms'"
    edit_winners '.version = 2'
    gate -2
    assert_contains "$stderr" 'it has version 2'
    echo '{}' >winners.json
    gate -2
    assert_contains "$stderr" 'holds no winners'
    printf '{}\n<<<<<<< HEAD\n' >winners.json
    gate -2
    assert_contains "$stderr" 'line 2 is not valid JSON'
}

@test "a race for the baseline's sake leaves the search with the budget that it had" {
    sed -i 's/X: \[1, 2\]/X: range(1, 10000)/' doze.c
    tunectl run -q doze.c --strategy exhaustive --budget 2s
    tunectl export -q doze.c --format json -o winners.json
    local budget
    for budget in '' --budget=1h; do
        tunectl run -q doze.c --baseline winners.json --fail-slower 10000% --trials 1 --detach ${budget:+"$budget"}
        run -0 --separate-stderr tunectl wait --json
        assert_equal "$(events baseline .status) $(events 'done' .evaluated)" 'ok 0'
        run -0 --separate-stderr tunectl run doze.c --json --dry-run --budget 2s
        assert_equal "$(count_events plan)" 0
        run -0 --separate-stderr tunectl run doze.c --json --dry-run --budget 1h
        assert_equal "$(count_events plan)" 1
    done
}

@test "a race for the baseline's sake leaves the search with the timeout that it had" {
    sed -i 's/X == 2 ? 1000 : 20000/X == 2 ? 9000000 : 1000/' doze.c
    tunectl run -q doze.c --timeout 2s
    tunectl export -q doze.c --format json -o winners.json
    gate -0 --timeout 1s --fail-slower 10000%
    run -0 --separate-stderr tunectl run doze.c --json --timeout 2s
    assert_equal "$(events best .cached)" true
}

@test "a baseline may write a number in another way" {
    sed -i 's/"X": *2/&.0/' winners.json
    grep -q '"X": *2.0' winners.json
    gate -0
    assert_equal "$(events baseline .status)" ok
}
