# No right config is refused. The kernels are interpreted on the CPU.
# shellcheck disable=SC2154 # bats sets $stderr
load helpers
load verdicts

setup() { setup_cases; }

@test "kernels that rely on the structure of their inputs pass every check" {
    tune_cases 0 structured.py 'attention layer_norm groups linear_attention cleared_output'
    assert_right attention layer_norm groups linear_attention cleared_output
    assert_equal "$(refusals) $(events best '.audit | join(" ")' | uniq -c | xargs)" '0 6 inputs sparse bounds repeats'
}

@test "rounding refuses nobody, nor do draws that depend on the element" {
    tune_cases 0 differing.py 'quantised slices_in_f16 draws_by_element'
    assert_right quantised slices_in_f16 draws_by_element
    assert_equal "$(refusals)" 0
}

@test "where outputs may rightly differ, the rule that says so is named, and settles it" {
    tune_cases 1 differing.py 'partial_sums draws_by_program compaction tied_scores'
    assert_remedies_are_named
    assert_contains "$(events search '.message + .hint')" '--verify unordered=keep_positive.kept'
    assert_contains "$(events search '.message + .hint')" '--verify ties=pick.at:score'
    tune_cases 0 differing.py 'partial_sums draws_by_program compaction tied_scores' --verify "$REMEDIES,ignore=energy.part"
    assert_right partial_sums draws_by_program compaction tied_scores
    assert_equal "$(refusals) $(winner energy .config.BLOCK)" '0 4096'
    assert_contains "$stderr" '--verify ignore=energy.part names no tensor of a kernel that was called; there are energy.parts, energy.x'
    assert_equal "$(grep -c 'names no tensor' <<<"$stderr")" 1
}
