# The verdict and the audit, on C kernels. docs/verification.md describes them.
# shellcheck disable=SC2154 # bats sets $stderr
load helpers/common

setup() {
    isolate
    cp "$ROOT"/tests/fixtures/verification/*.c .
}

tune() { run "$1" --separate-stderr tunectl run --json --strategy exhaustive "${@:2}"; }
# The values of that parameter whose last trial was wrong.
wrong() { events trial '[.config, .status]' | jq -sr "group_by(.[0]) | map(last | select(.[1] == \"wrong_result\")[0].$1) | unique | join(\" \")"; }
winner() { events best "[.config.$1, .verified] | join(\" \")"; }
last_message() { events trial 'select(.status == "wrong_result").message' | tail -1; }
verify() { sed -i "/^verify:/d; s/^args:/verify: $2\n&/" "$1"; }
# Names from the enum of habits.c.
faults() { sed -i "s/^  FAULT: .*/  FAULT: [$1]/" habits.c; }

@test "a right kernel passes every check that applies" {
    tune -0 habits.c
    assert_equal "$(events best '[.verified, .deviation, .audit]')" '["default",0,["inputs","sparse","bounds","repeats","nearby"]]'
}

@test "a tail that drowns in a long sum shows on a sparse input" {
    tune -0 positive_sum_tail.c
    assert_equal "$(wrong LANES), $(winner LANES)" '1024, 1 reference'
    assert_contains "$(last_message)" 'on a sparse input'
}

@test "an update is judged by its values as well as by its change" {
    tune -0 decay.c
    assert_equal "$(wrong SIGN), $(winner SIGN)" '-1, 1 reference'
    assert_contains "$(last_message)" 'too large throughout'
}

@test "configs that are nearer the truth than the reference pass, and the deviation is shown" {
    tune -0 long_sum.c
    assert_equal "$(wrong PARTS)$(events best '.deviation | . > 0.001 and . < 0.01')" true
    assert_contains "$stderr" 'agree once sums are short'
    verify long_sum.c '{host: plain, rtol: 1e-5}'
    tune -1 long_sum.c
    assert_equal "$(wrong PARTS)" '16 64 256'
}

@test "a remembered answer shows on other inputs, also where it is the default's" {
    tune -0 remembers.c
    assert_equal "$(wrong REMEMBER), $(winner REMEMBER)" '1, 0 default'
    sed -i 's/\[0, 1\]/[1, 0]/' remembers.c
    tune -0 remembers.c
    assert_equal "$(wrong REMEMBER), $(winner REMEMBER)" '1, 0 default'
}

@test "small integers without a fill get their whole range" {
    grep -qw avx2 /proc/cpuinfo || skip 'this processor has no AVX2'
    tune -0 unsigned_bytes.c
    assert_equal "$(wrong MADDUBS), $(winner MADDUBS)" '1, 0 reference'
}

@test "a read of one element outside a buffer is refused, unless that check is waived" {
    faults 'NONE, READS_PAST_END, READS_BEFORE_START, ADDS_PADDING'
    tune -0 habits.c
    assert_equal "$(wrong FAULT), $(winner FAULT)" 'ADDS_PADDING READS_BEFORE_START READS_PAST_END, NONE default'
    assert_contains "$(last_message)" 'verify: {waive: [bounds]}'
    verify habits.c '{waive: [bounds]}'
    tune -0 habits.c
    assert_equal "$(wrong FAULT)$(events best '[.config.FAULT != "NONE", .waived, (.audit | index("bounds"))]')" '[true,["bounds"],null]'
}

@test "a config that is wrong now and then is not crowned" {
    faults 'NONE, SELDOM_WRONG'
    tune -0 habits.c
    assert_equal "$(wrong FAULT), $(winner FAULT)" 'SELDOM_WRONG, NONE default'
}

@test "evidence, and no vote, keeps a default that alone is right" {
    tune -0 default_alone_is_right.c
    assert_equal "$(wrong WIDTH), $(winner WIDTH)" '4 8 16, 1 default'
    assert_contains "$(last_message)" 'ignores the last element'
}

@test "evidence overrules a wrong default, for this run and the next" {
    tune -0 wrong_default.c
    assert_equal "$(wrong TILE) $(events best '.config.TILE != 96')" '96 true'
    sed -i 's/1024\]/1024, 2048, 192]/' wrong_default.c
    tune -0 wrong_default.c
    assert_equal "$(events trial '[.config.TILE, .status] | join(" ")' | sort -u | xargs)" '192 wrong_result 2048 ok'
    sed -i 's/\[1, 4, 8, 16\]/[4, 8, 16, 1]/' default_alone_is_right.c
    tune -0 default_alone_is_right.c
    assert_equal "$(wrong WIDTH), $(winner WIDTH)" '4 8 16, 1 default'
}

@test "a default whose fault shows only on a sparse input is overruled too" {
    sed -i '/^verify:/d; s/\[1, 1024\]/[1024, 1]/' positive_sum_tail.c
    tune -0 positive_sum_tail.c
    assert_equal "$(wrong LANES), $(winner LANES)" '1024, 1 default'
}

@test "where nothing tells who is right there is no verified winner, until the spec says" {
    faults 'SCALED, NONE'
    tune -1 habits.c
    assert_equal "$(count_events best)" 0
    assert_contains "$stderr" 'verify: {kernel: NAME}'
    faults 'NONE, ADDS_PADDING, SCALED'
    sed -i 's/^shapes:/require: [FAULT != SCALED or UNROLL == 1]\n&/' habits.c
    tune -0 habits.c
    assert_equal "$(winner FAULT)" 'NONE disputed'
    verify habits.c '{trust: default}'
    tune -0 habits.c
    assert_equal "$(winner FAULT)" 'NONE default'
}

@test "a faster config that differs only in order leaves no winner, but the line that settles it" {
    faults 'NONE, REVERSED'
    tune -1 habits.c
    assert_contains "$stderr" 'verify: {unordered: [y]}'
    verify habits.c '{unordered: [y]}'
    faults 'NONE, REVERSED, ZEROS'
    tune -0 habits.c
    assert_equal "$(wrong FAULT), $(winner FAULT)" 'ZEROS, REVERSED default'
}

@test "indexes of equal scores agree, once the spec says so" {
    run tunectl run ties.c
    assert_contains "$output" 'verify: {ties: {at: score}}'
    verify ties.c '{ties: {at: score}}'
    tune -0 ties.c
    assert_equal "$(wrong LANES)" ''
    sed -i 's/\*at = where\[w\];/*at = where[w] + (LANES == 8);/' ties.c
    tune -0 ties.c
    assert_equal "$(wrong LANES)" 8
}

@test "where the reference differs from itself, that is said, and the rest is judged" {
    faults 'NOISY_Y, ZEROS'
    tune -0 habits.c
    assert_equal "$(wrong FAULT) $(events best .unchecked)" 'ZEROS ["y"]'
    assert_contains "$stderr" "does not repeat its own 'y'"
    faults 'SHUFFLED, NONE, ZEROS'
    tune -0 habits.c
    assert_equal "$(wrong FAULT)" ZEROS
    assert_contains "$stderr" 'compared in any order'
}

@test "a reference that tells nothing apart gets another input, or is refused" {
    faults 'ZEROS, NONE'
    tune -1 habits.c
    assert_contains "$stderr" 'it gave only zeros'
    faults 'OVERFLOWS, NONE'
    tune -1 habits.c
    assert_contains "$stderr" 'NaNs and infinities'
    printf '%s\n' '/* tunectl:' 'params: {LAZY: [0, 1]}' 'args: {y: "out i32[1]", x: "in i8[999]"}' 'verify: {host: plain}' 'kernel: count' '*/' \
        'void plain(int *y, signed char *x) { *y = 0; for (int i = 0; i < 999; i++) *y += x[i] < 0; }' \
        'void count(int *y, signed char *x) { if (LAZY) *y = 0; else plain(y, x); }' >negatives.c
    tune -0 negatives.c
    assert_equal "$(wrong LAZY)" 1
}

@test "an output that \`values\` leaves out is compared with the default's" {
    verify habits.c '{values: {y: "2 * x[i]"}}'
    faults 'NONE, REMEMBERS'
    tune -0 habits.c
    assert_equal "$(wrong FAULT), $(winner FAULT)" 'REMEMBERS, NONE default'
}

@test "a winner that fails where tiles do not divide keeps only its own shape" {
    sed -i 's/\[96, 16.*/[16]/' wrong_default.c
    tune -0 wrong_default.c
    assert_equal "$(events best '[.verified, .own_shape_only]')" '["default",true]'
    sed -i 's/\[1, 4, 8, 16\]/[4]/; s/1027/1024/' default_alone_is_right.c
    tune -0 default_alone_is_right.c
    assert_equal "$(events best .own_shape_only)" true
}
