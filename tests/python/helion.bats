# shellcheck disable=SC2154 # bats sets $stderr
load helpers

setup() {
    setup_python
    needs helion
    cp "$ROOT"/tests/fixtures/python/{helion_rows,counting}.py .
}

@test "Helion's search resumes, is shared by equal hosts, and exec serves its winner" {
    run -0 --separate-stderr tunectl run --json helion_rows.py --trials 4
    assert_equal "$(counts)" '[4,0]'
    local first=$output
    two_hosts
    run -0 --separate-stderr tunectl run --json helion_rows.py -i hosts --hosts all
    assert_equal "$(events 'done' .reused) $(events trial .host | sort -u | xargs)" '4 alpha beta'
    assert_equal "$(output=$first$'\n'$output events trial .config | sort | uniq -d)" ''
    assert_equal "$(events trial 'select(.status == "wrong_result").config.num_warps' | sort -u)" 2
    assert_equal "$(events best .config.num_warps)" 8
    run -0 --separate-stderr tunectl exec --on-miss fail -- python counting.py helion_rows.py
    assert_equal "$(xargs <<<"$output")" 'runs 8 benchmark calls: 0'
    run -4 tunectl export helion_rows.py --format helion -o exported
    assert_contains "$output" "'rows' is left out: Helion keys a function argument by its address"
}

@test "Helion loads its export without tunectl" {
    run -0 --separate-stderr tunectl run --json -v counting.py --include helion_rows.py --trials 6 -- helion_rows.py plain
    [[ $stderr =~ benchmark\ calls:\ [1-9] ]] # so the count of 0 below means something
    local warps
    warps=$(events best .config.num_warps)
    tunectl export helion_rows.py --format helion -o exported
    HELION_CACHE_DIR=$PWD/exported HELION_ASSERT_CACHE_HIT=1 \
        run -0 --separate-stderr python counting.py helion_rows.py plain
    assert_equal "$(xargs <<<"$output")" "runs $warps benchmark calls: 0"
}

@test "a kernel's own list of configs is tuned, and served by exec alone" {
    run -0 --separate-stderr tunectl run --json helion_rows.py -- listed
    assert_equal "$(events trial '[.config.num_warps, .status] | @tsv' | sort -n | xargs)" '2 wrong_result 4 ok 8 ok'
    run -0 --separate-stderr tunectl exec --on-miss fail -- python counting.py helion_rows.py listed
    assert_equal "$(xargs <<<"$output")" 'runs 8 benchmark calls: 0'
    run -4 tunectl export helion_rows.py --format helion -o exported
    assert_contains "$output" "'negated' is left out: Helion does not cache a kernel that lists its configs"
}

@test "autotune_baseline_fn is the reference" {
    run -0 --separate-stderr tunectl run --json helion_rows.py -- listed zeros
    assert_equal "$(events best '[.config.num_warps, .verified]')" '[2,"reference"]'
}

@test "a kernel's own accuracy check decides, in its own words" {
    run -0 --separate-stderr tunectl run --json helion_rows.py -- listed picky
    assert_equal "$(events best .config.num_warps)" 2
    assert_equal "$(events trial 'select(.status != "ok").message' | sort -u)" "wanted zeros, unlike the reference's 1.0"
}
