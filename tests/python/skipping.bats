# No config wins by skipping work. The kernels are interpreted on the CPU.
# shellcheck disable=SC2154 # bats sets $stderr
load helpers
load verdicts

setup() { setup_cases; }

@test "stale outputs, a wrong default, constant inputs and a key that hides a length fool nobody" {
    tune_cases 0 skipping.py 'stale_output wrong_default constant_input key_omits_length two_widths'
    assert_skipping_is_caught
    assert_nearest_is_right
}

@test "a cached winner is checked on sizes that its program has come to pass" {
    tune_cases 0 skipping.py key_omits_harmless_length
    assert_equal "$(winner padded_rows '[.config.STEP, .audit[-1]]')" '[1024,"sizes"]'
    tune_cases 0 skipping.py key_omits_length --verify waive=sizes
    assert_equal "$(winner padded_rows '[.config.STEP, .waived]')" '[1024,["sizes"]]'
    tune_cases 0 skipping.py key_omits_length
    assert_right key_omits_length
    assert_equal "$(winner padded_rows .config.STEP)" 32
    tune_cases 0 skipping.py key_omits_length
    assert_equal "$(counts) $(winner padded_rows '[.config.STEP, .cached]')" '[0,3] [32,true]'
}

@test "a load past the end of a tensor costs the crown, unless that check is waived" {
    tune_cases 0 skipping.py unmasked_load
    assert_equal "$(winner overread .config.BLOCK)" 64
    assert_contains "$(complaints overread)" '--verify waive=bounds'
    tune_cases 0 skipping.py unmasked_load --verify waive=bounds
    assert_equal "$(winner overread .config.BLOCK)" 1024
}

@test "tensors that do not fit twice are checked, and put back" {
    tune_cases 0 large.py 'table_is_read table_is_updated table_is_written'
    assert_large_tensors_are_checked
}

@test "so is an output whose answer does not fit on the host" {
    tune_cases 0 large.py 'table_is_written --small-host'
    assert_right table_is_written
    assert_equal "$(having wrong_result ramp BLOCK)" 128
}

@test "Helion's tolerance follows the values, unless the user has set it" {
    needs helion
    tune_cases 0 helion_sums.py 'small_values long_sum later_length'
    assert_helion_goes_by_scale
    assert_right later_length
    assert_contains "$(complaints whole_tiles)" 'output[256] is unwritten'
    tune_cases 0 helion_sums.py own_tolerance
    assert_equal "$(having ok wide_softmax num_warps) $(winner wide_softmax .config.num_warps)" '2 4 2'
}
