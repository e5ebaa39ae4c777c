# shellcheck disable=SC2154 # bats sets $stderr
load helpers

setup() {
    setup_python
    needs torch
    cp -r "$ROOT"/tests/fixtures/python/toy* .
}

@test "one file adapts a dotted module, and bounds is checked only if it hands over the arguments" {
    run -0 --separate-stderr tunectl run --json -v toy_double.py --include toy__lang.py
    assert_equal "$(statuses)" '64 ok 128 ok 256 wrong_result'
    assert_equal "$(events best '.audit | join(" ")')" 'inputs sparse bounds repeats'
    assert_contains "$stderr" 'block 128 True'

    sed -i '/def launch_through/,+1d' toy__lang.py
    run -0 --separate-stderr tunectl run --json --retune toy_double.py --include toy__lang.py
    assert_equal "$(events best '.audit | join(" ")')" 'inputs sparse repeats'
}
