# What tests/python/{skipping,differing}.bats check on a stand-in, with real launches and sizes.
# A program calls many kernels, since starting one takes seconds.
# shellcheck disable=SC2154 # bats sets $stderr
load ../e2e/helpers/common
load ../python/verdicts

setup() {
    isolate
    copy_cases
}

@test "no Triton config wins by skipping work or by reading past a tensor, nor serves another shape" {
    tune_cases 0 skipping.py 'unmasked_load key_omits_length stale_output wrong_default constant_input two_widths'
    assert_skipping_is_caught
    assert_equal "$(winner overread .config.BLOCK)" 64
    assert_nearest_is_right
}

@test "attention, norms, groups and running sums are not refused" {
    tune_cases 0 structured.py 'attention layer_norm groups linear_attention cleared_output'
    assert_right attention layer_norm groups linear_attention cleared_output
    assert_equal "$(refusals) $(events best '.audit | join(" ")' | uniq -c | xargs)" '0 6 inputs sparse bounds repeats'
}

@test "rounding and free order refuse nobody, and partial sums and draws are told their rule" {
    tune_cases 3 differing.py 'quantised slices_in_f16 slices_in_bf16 draws_by_element compaction partial_sums draws_by_program'
    assert_remedies_are_named
    assert_right quantised slices_in_f16 slices_in_bf16 draws_by_element compaction
    assert_equal "$(complaints norm_to_int8)$(complaints split_k)$(complaints keep_positive)" ''
    tune_cases 0 differing.py 'partial_sums draws_by_program compaction tied_scores' --verify "$REMEDIES"
    assert_right partial_sums draws_by_program compaction tied_scores
    assert_equal "$(refusals) $(winner energy '.config.BLOCK > 64')" '0 true'
}

@test "Helion's tolerance follows the values" {
    tune_cases 0 helion_sums.py 'small_values long_sum'
    assert_helion_goes_by_scale
}

@test "a tensor that fills 80% of the GPU is read, updated and written" {
    tune_cases 0 large.py 'table_is_read table_is_updated table_is_written'
    assert_large_tensors_are_checked
}
