# shellcheck disable=SC2154 # bats sets $stderr
load helpers
load ../e2e/helpers/records

setup() {
    setup_python
    needs torch
    cp "$ROOT/tests/fixtures/python/accumulate.py" .
}

accumulate() { run -0 --separate-stderr tunectl run --json -v accumulate.py --verify trust=default "$@"; }

@test "a kernel that works in place starts each launch afresh, and its program sees one launch" {
    accumulate
    assert_equal "$(statuses)" '32 ok 64 ok 128 wrong_result 256 wrong_result'
    assert_contains "$(events trial 'select(.config.BLOCK == 256).message')" "x[0] is 0, expected 2"
    assert_equal "$(events best '[.config.BLOCK, .verified]')" '[64,"default"]'
    assert_contains "$stderr" 'block 64 total 261 x 2'
}

@test "where nothing shows who is right the winner is disputed, and with half against it there is none" {
    run -0 --separate-stderr tunectl run --json accumulate.py --tag few
    assert_equal "$(events best .verified)" disputed
    run -1 --separate-stderr tunectl run --json accumulate.py -- triples
    assert_contains "$(events search 'select(.kernel == "accumulate").hint')" '--verify trust=default'
    assert_equal "$(count_events best)" 0
}

@test "a result that was never audited is audited, and only its wrong configs are tried again" {
    accumulate
    rewrite_records "$AS_OF_0_1_0"
    run -0 tunectl best accumulate.py --json
    assert_equal "$(events best '[.config.BLOCK, .audit]')" '[64,null]'
    accumulate
    assert_equal "$(counts) $(events best '[.config.BLOCK, .cached, .audit[0]]')" '[2,2] [64,false,"inputs"]'
}

@test "reset_to_zero is honoured, also by exec, and restore_value hides no wrong result" {
    accumulate -- asks
    assert_equal "$(statuses)" '32 ok 64 ok 128 wrong_result 256 wrong_result'
    run -0 --separate-stderr tunectl exec --on-miss fail -- python accumulate.py asks
    assert_equal "$output" 'block 64 total 256 x 2'
}

@test "--verify widens the tolerance, ignores an argument, or turns the check off" {
    accumulate --verify rtol=0.02
    assert_equal "$(events best .config.BLOCK)" 128
    accumulate --verify ignore=x
    assert_equal "$(statuses)" '32 ok 64 ok 128 wrong_result 256 ok'
    accumulate --verify off
    assert_equal "$(events best '[.config.BLOCK, .verified]')" '[256,"off"]'
}
