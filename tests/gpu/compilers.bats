# What the compilers build, on this machine's GPU.
load ../e2e/helpers/common

setup() { isolate; }

@test "a file with main is built by nvcc, with its template, its constant and its host reference" {
    run -0 --separate-stderr tunectl run --json "$ROOT/tests/fixtures/compile/with_main.cu"
    assert_contains "${stderr?}" "using nvcc"
    assert_equal "$(events trial '"\(.config.FACTOR) \(.status)"' | sort | xargs)" "2 ok 3 wrong_result"
    assert_equal "$(events best .verified)" reference
}

@test "configs that differ only in their data are not taken for one" {
    run -0 --separate-stderr tunectl run --json "$ROOT/tests/fixtures/compile/own_data.cu"
    assert_equal "$(count_events trial '.status == "wrong_result"')" 7
}
