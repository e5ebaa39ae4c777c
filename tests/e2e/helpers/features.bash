# Each kernel in fixtures/features is right with WRONG=0 and wrong with WRONG=1, so a feature that
# is ignored, or a check that cannot fail, shows.
FEATURES=$ROOT/tests/fixtures/features

# tells_right_from_wrong FILE CONFIGS VERIFIED, where CONFIGS counts the right ones of all shapes.
tells_right_from_wrong() {
    run -0 --separate-stderr tunectl run --json --strategy exhaustive "$FEATURES/$1"
    assert_equal "$(events trial 'select(.status != ["ok", "wrong_result"][.config.WRONG])')" ''
    assert_equal "$(count_events trial '.status == "ok"')" "$2"
    assert_equal "$(count_events trial '.status == "wrong_result"')" "$2"
    assert_equal "$(events best '[.config.WRONG, .verified]' | sort -u)" "[0,\"$3\"]"
}

needs_sm_90() {
    local capability
    capability=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | head -1)
    ((${capability%.*} >= 9)) || skip 'needs sm_90 or later'
}
