load helpers

setup() {
    setup_python
    needs helion
    cp "$ROOT/tests/fixtures/python/helion_rows.py" .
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
    run -0 --separate-stderr tunectl exec --on-miss fail -- python helion_rows.py
    assert_equal "$output" 'runs 8'
}
