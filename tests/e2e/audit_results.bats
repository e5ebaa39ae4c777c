# shellcheck disable=SC2154 # bats sets $stderr
# What run, best and export say of a winner's audit, and what they offer to shapes that were not tuned.
load helpers/common
load helpers/records
load helpers/sleeper

setup() { isolate; }

# P=1 is fastest, and P=40 is the default. STATEMENT may spoil the answer by changing `n` or returning.
ranked() { sleeper k.c "${3:-[40, 1, 10]}" "$1" "usleep(P * 100); ${2:-}"; }
winners() { events best '"\(.shape.N):\(.config.P)"' | xargs; }

@test "tables, events and exports name the audit's checks and the deviation" {
    ranked 64
    sed -i 's/^args:/verify: {waive: [repeats]}\n&/' k.c
    run -0 --separate-stderr tunectl run k.c
    assert_contains "$output" DEVIATION
    assert_contains "$output" 'passed inputs'
    assert_contains "$output" 'waived repeats'
    tunectl export k.c --format json | jq -e '.winners[0] | .deviation == 0 and .waived == ["repeats"] and .audit[0] == "inputs"'
    assert_contains "$(tunectl export k.c --format header)" '/* verified: default; deviation 0; passed inputs'
}

@test "an unaudited winner answers, and the next run audits it and judges old failures, with no sweep" {
    ranked 64 'if (P == 10) return' '[40, 1, 10, 20]'
    tunectl run -q k.c
    rewrite_records "$AS_OF_0_1_0"
    run -0 tunectl best k.c
    assert_contains "$output" 'default, not audited'
    run -0 --separate-stderr tunectl export k.c --format flags
    assert_contains "$stderr" 'were not audited'
    run -0 --separate-stderr tunectl run k.c --json
    assert_equal "$(events trial '"\(.config.P) \(.status)"')" '10 wrong_result'
    assert_equal "$(events best '[.config.P, .cached, .audit[0]]')" '[1,false,"inputs"]'
    run -0 --separate-stderr tunectl run k.c --json
    assert_equal "$(events best .cached)" true
}

@test "an unaudited winner of a sampled search only races" {
    ranked 64 '' 'range(1, 30)'
    tunectl run -q k.c --budget 60s --trials 4 --strategy random
    rewrite_records "$AS_OF_0_1_0"
    run -0 --separate-stderr tunectl run k.c --trials 4 --seed 7 --json
    assert_equal "$(count_events trial) $(events best '.audit[0]')" '0 inputs'
}

@test "a config that failed on one shape serves no other, and no untuned shape is verified" {
    ranked '[64, 4096]' 'if (P == 1 && n > 1000) n = 1000'
    run -0 --separate-stderr tunectl run k.c --json
    assert_equal "$(winners)" '64:1 4096:10'
    run -0 --separate-stderr tunectl best k.c --shape N=100 --nearest --json
    assert_equal "$(events best '[.shape.N, .config.P, .instead_of.P, .verified, .audit]')" '[64,10,1,"no",null]'
    assert_contains "$stderr" 'not verified for N=100'
    tunectl export k.c --shape N=5000 --nearest --format json | jq -e '.winners[0] | .verified == "no" and .audit == null'

    tunectl export k.c --format header -o k.h
    cat >main.c <<'END'
#include "k.h"
#include <stdio.h>
int main(void) {
    k_tuned_shape tuned = {64}, other = {100};
    printf("%lld %lld\n", k_tuned_lookup(NULL, &tuned).config.P, k_tuned_lookup(NULL, &other).config.P);
}
END
    cc -Wall -Werror main.c -o main
    assert_equal "$(./main)" '1 10'
}

@test "where every config has failed somewhere, an untuned shape gets nothing" {
    ranked '[64, 4096]' 'if (P == (n > 1000 ? 1 : 40)) abort()' '[40, 1]'
    sed -i 's/^args:/verify: {values: {y: "2 * x[i]"}}\n&/' k.c
    tunectl run -q k.c
    run -4 --separate-stderr tunectl best k.c --shape N=100 --nearest
    assert_contains "$stderr" 'has failed on another size'
    assert_contains "$(tunectl export k.c --format header 2>&1)" 'no default of k is known to work'
}

@test "a winner that proves unsteady on another shape is taken back, and its shape races again" {
    ranked '[64, 4096]' 'static int calls; if (P == 1 && n > 1000 && calls++ % 2 == 0) n--'
    tunectl run -q k.c --shape N=64
    run -0 --separate-stderr tunectl run k.c --json
    assert_equal "$(events withdrawn '[.shape.N, .config.P]')" '[64,1]'
    assert_equal "$(events best 'select(.shape.N == 64) | .config.P' | xargs)" '1 10'
    run -0 --separate-stderr tunectl best k.c --json
    assert_equal "$(winners) $(count_events best .provisional)" '64:10 4096:10 0'

    run -0 --separate-stderr tunectl run k.c --tag at_once
    assert_equal "$(grep -o 'P=.*' <<<"$output" | xargs)" 'P=10 P=10'
}

@test "the parameter that explains every wrong result is named" {
    cat >k.c <<'END'
/* tunectl:
params: {STEP: [1, 2], ROUNDS: [1, 2, 3]}
args: {y: "out f32[64]", x: "in f32[64]"}
verify: {trust: default}
*/
void k(float *y, const float *x) {
    for (int i = 0; i < 64; i += STEP)
        for (int j = i; j < i + STEP; j++) y[j] = x[j] / (1 << ROUNDS);
}
END
    local advice="every config with ROUNDS other than 1 is wrong; if it changes the answer, use \`verify: {per: [ROUNDS]}\`"
    run -0 --separate-stderr tunectl run k.c
    assert_contains "$stderr" "$advice"

    sed -i /^verify/d k.c
    for _ in first repeated; do
        run -1 --separate-stderr tunectl run k.c --json
        assert_contains "$stderr" "$advice"
    done
    assert_equal "$(count_events trial)" 0
    run -0 --separate-stderr tunectl best k.c --json
    assert_equal "$(events best '[.verified, .provisional]')" '["no",true]'
    run -4 --separate-stderr tunectl export k.c --format json
    assert_contains "$stderr" 'its configs disagree'
}

@test "a refused config's remedy is shown, also where that config is slower" {
    cat >k.c <<'END'
/* tunectl:
params: {LAST: [0, 1]}
args: {at: "out i32[1]", score: "in i32[4096] = randint(0, 10)"}
*/
#include <unistd.h>
void k(int *at, const int *score) {
    usleep(LAST * 2000);
    *at = 0;
    for (int i = 0; i < 4096; i++)
        if (score[i] + LAST > score[*at]) *at = i;
}
END
    run --separate-stderr tunectl run k.c
    assert_contains "$stderr" 'ties: {at: score}'
    refute_contains "$stderr" 'per: [LAST]'
}

@test "a sampled search that ended without a winner fails again, with no new trials" {
    cat >k.c <<'END'
/* tunectl:
params: {SPARE: {values: "range(1, 5000)", as: launch}, LAST: [0, 1]}
args: {at: "out i32[1]", score: "in i32[4096] = randint(0, 10)", spare: "i32 = SPARE"}
*/
#include <unistd.h>
void k(int *at, const int *score, int spare) {
    if (!LAST) usleep(1000 + spare);
    *at = 0;
    for (int i = 0; i < 4096; i++)
        if (score[i] + LAST > score[*at]) *at = i;
}
END
    run -1 --separate-stderr tunectl run k.c --strategy random --budget 3s
    run -1 --separate-stderr tunectl run k.c --budget 3s --json
    assert_equal "$(count_events trial) $(events search .remedy)" '0 verify: {ties: {at: score}}'
    run -1 --separate-stderr tunectl run k.c --trials $(($(events search .reused) + 8)) --json
    assert_equal "$(count_events trial)" 8
}

@test "an integer input without a fill is named, and init drafts none" {
    cat >k.c <<'END'
#define LANES 4
void k(float *y, const int *start, const signed char *weights, const unsigned *ids, int n) {
    for (int i = 0; i < n; i += LANES)
        for (int j = i; j < i + LANES; j++) y[j] = start[j] + weights[j] + ids[j];
}
END
    tunectl init k.c >/dev/null
    run -0 tunectl check k.c
    refute_contains "$output" 'no fill'
    sed -i 's/\(start: in [^=]*\) = i/\1/' k.*
    for command in check run best; do
        run -0 --separate-stderr tunectl $command k.c
        assert_contains "$stderr" "the integer input 'start' has no fill, and so gets random values from 0 to 99"
    done
}
