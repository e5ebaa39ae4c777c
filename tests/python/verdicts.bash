# The right outcome of each case of skipping.py, differing.py, structured.py, large.py and
# helion_sums.py. tests/python runs them on the stand-in, and tests/gpu on a GPU.
# shellcheck disable=SC2154 # bats sets $output and $stderr

copy_cases() {
    cp "$ROOT"/tests/fixtures/python/{place,skipping,differing,structured,large,helion_sums}.py .
}

# tune_cases EXIT_STATUS PROGRAM 'CASE...' [FLAG]...
tune_cases() {
    local cases
    read -ra cases <<<"$3 ${CASE_FLAGS:-}"
    run "-$1" --separate-stderr tunectl run --json -v "$2" "${@:4}" -- "${cases[@]}"
}

assert_right() { # CASE...
    local name
    for name; do assert_contains "$stderr" "$name is right"; done
}

# The values of that parameter in the kernel's configs whose last trial has that status.
having() { # STATUS KERNEL PARAMETER
    jq -rs "map(select(.event == \"trial\" and .kernel == \"$2\")) | group_by([.shape, .config]) |
        map(last | select(.status == \"$1\").config.$3) | flatten | sort | map(tostring) | join(\" \")" <<<"$output"
}

complaints() { events trial "select(.kernel == \"$1\" and .status != \"ok\").message"; }
winner() { events best "select(.kernel == \"$1\") | $2"; }
refusals() { count_events trial '.status != "ok"'; }

assert_skipping_is_caught() {
    assert_right stale_output wrong_default constant_input key_omits_length two_widths
    assert_equal "$(having wrong_result gate BLOCK)" '128 512'
    assert_contains "$(complaints gate)" 'is unwritten'
    assert_equal "$(having wrong_result short_rows BLOCK), $(having ok short_rows BLOCK)" '512, 1024 2048 4096'
    assert_equal "$(having wrong_result broadcast BLOCK)" 1024
    assert_equal "$(having wrong_result padded_rows STEP), $(winner padded_rows .config.STEP)" '256 1024, 32'
    assert_contains "$(complaints padded_rows)" 'in a later call under its tuning key'
    assert_equal "$(winner padded_rows '.audit | join(" ")')" 'inputs sparse bounds repeats sizes'
}

assert_nearest_is_right() {
    run -0 tunectl exec --on-miss nearest -- python3 skipping.py width_between ${CASE_FLAGS:+"$CASE_FLAGS"}
    assert_contains "$output" 'which is not verified for this shape'
    assert_contains "$output" 'width_between is right'
}

assert_remedies_are_named() {
    assert_contains "$(events search 'select(.kernel == "energy") | .message + .hint')" '--verify reduce=energy.parts'
    assert_contains "$(complaints dropout)$(events search '.message + .hint')$stderr" '--verify random=dropout.y'
    assert_equal "$(winner energy .config)" ''
}

# shellcheck disable=SC2034 # for the tests that load this
REMEDIES=reduce=energy.parts,random=dropout.y,unordered=kept,ties=pick.at:score

assert_large_tensors_are_checked() {
    local kernel
    assert_right table_is_read table_is_updated table_is_written
    for kernel in embed update ramp; do
        assert_equal "$(having wrong_result $kernel BLOCK), $(winner $kernel .verified)" '128, default'
    done
}

assert_helion_goes_by_scale() {
    assert_right small_values long_sum
    assert_equal "$(having wrong_result wide_softmax num_warps)" '2 4'
    assert_equal "$(having ok deep_matmul split)" '1 8 32'
}
