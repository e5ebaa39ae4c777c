# What goes wrong with one kernel, or in a worker, costs no config and no other kernel.
# shellcheck disable=SC2154 # bats sets $stderr
load helpers

setup() {
    setup_python
    needs torch
    cp "$ROOT/tests/fixtures/python/several.py" .
    export COMPILES=$PWD/compiles TRITON_CACHE_DIR=$PWD/compiled
}

with_trouble() { run "-$1" --separate-stderr tunectl run --json -v several.py "${@:3}" -- "$2"; }
winners() { events best '[.kernel, .config.BLOCK] | @tsv' | xargs; }
compilers() { sort compiles | uniq -c | xargs; }

@test "a worker frees none of the program's garbage, knows the target, and no argument is kept" {
    with_trouble 0 garbage
    assert_equal "$(winners), $(compilers)" 'first 128 second 128, 2 worker'
    assert_contains "$stderr" '128 freed'
}

@test "a worker's death is tried in a new one" {
    with_trouble 0 one_death
    assert_equal "$(winners), $(compilers)" 'first 128 second 128, 4 worker'
}

@test "what cannot be compiled in a fork is compiled by the program" {
    with_trouble 0 no_forks
    assert_equal "$(winners), $(compilers)" 'first 128 second 128, 2 program 4 worker'
    rm -r compiles compiled
    with_trouble 0 wants_cuda --retune
    assert_equal "$(winners), $(compilers)" 'first 128 second 128, 2 program 2 worker'
}

@test "a kernel whose arguments cannot be copied is left to Triton" {
    with_trouble 3 no_room
    assert_equal "$(winners)" 'second 128'
    assert_contains "$(events search 'select(.kernel == "first").message')" 'no room for a copy'
}

@test "so is one past a limit" {
    with_trouble 3 too_wide
    assert_equal "$(winners)" 'second 128'
    assert_contains "$(events search 'select(.end == "failed").message')" "'first' cannot be tuned"
}

@test "a kernel that always times out is launched once, and the program goes on" {
    with_trouble 3 slow --timeout 0.5s
    assert_equal "$(winners)" 'second 128'
    assert_equal "$(events trial 'select(.kernel == "first").status' | xargs)" 'timeout timeout'
}

@test "a call that a restart does not reach again costs only itself" {
    with_trouble 3 unseeded
    assert_contains "$(winners)" 'second 128'
    assert_contains "$(events search 'select(.end == "failed").message')" 'after a restart'
}
