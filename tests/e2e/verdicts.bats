# What becomes of configs that fail, and of references that do.
load helpers/common
load helpers/sshd

setup() { isolate; }
teardown() { stop_sshds; }

verdict_of() { events trial "select(.config.MODE == \"$1\") | \"\(.status): \(.message)\"" | tail -1; }

# kernel BODY [SPEC LINE]...: the C function f(y, x), with a parameter P.
kernel() {
    printf '%s\n' '/* tunectl:' 'kernel: f' 'params: {P: [1, 2, 3]}' \
        "args: {y: '${Y:-out f32[64]}', x: 'in f32[64]'}" "${@:2}" '*/' '#include <unistd.h>' \
        "void f(${Y_TYPE:-float} *y, const float *x) { (void)P; $1 }" "${REFERENCE:-}" >k.c
}

@test "each bad config gets its status and message, and the right one wins" {
    start_sshd box
    cp "$ROOT/tests/fixtures/verdicts/faults.c" .
    run -0 --separate-stderr tunectl run -i "$INVENTORY" --hosts box --json --timeout 2s faults.c
    assert_contains "$(verdict_of NO_COMPILE)$(events trial .message)" 'this config is not to compile'
    assert_equal "$(events trial 'select(.config.MODE == "NO_COMPILE").status')" compile_error
    assert_contains "$(verdict_of FAULT)" 'crash: it ended the process with '
    assert_equal "$(verdict_of EXITS)" 'crash: it ended the process with exit status 0'
    assert_equal "$(verdict_of HANG)" 'timeout: one launch took more than 2.000 s'
    assert_contains "$(verdict_of SKIP)" 'wrong_result: y[617] is unwritten, expected '
    assert_contains "$(verdict_of OFF_BY_ONE)" '1 of 1000 values differ'
    assert_equal "$(verdict_of OVERRUN)" "wrong_result: wrote past the end of 'y': to index 1000, of 1000 elements"
    assert_equal "$(verdict_of UNDERRUN)" "wrong_result: wrote before the start of 'y': to index -1"
    assert_equal "$(verdict_of SPOILS_INPUT)" "wrong_result: wrote to 'x', which is declared \`in\`"
    assert_contains "$(verdict_of GOES_BAD)" 'wrong_result: y[5] is '
    assert_equal "$(events trial 'select(.config.MODE == "SLOWER") | [.status, .pruned]')" '["ok",true]'
    assert_equal "$(events best '[.config.MODE, .verified, .provisional]')" '["FAST","reference",false]'
    assert_equal "$(events best '.default_ms > .time_ms and .error_ms > 0')" true

    run -0 --separate-stderr tunectl run -i "$INVENTORY" --hosts box --json --timeout 2s faults.c
    assert_equal "$(events 'done' .evaluated) $(events best .config.MODE)" '0 FAST'
}

@test "a config once dropped as slow wins when the faster ones leave the space" {
    kernel 'usleep(P * P * P * 2000); for (int i = 0; i < 64; i++) y[i] = x[i];'
    run -0 tunectl run --param P=1 k.c # the pace is set, whichever compiles first
    run -0 --separate-stderr tunectl run --json k.c
    assert_equal "$(count_events trial .pruned)" 2
    run -0 --separate-stderr tunectl run --json --param P=2,3 k.c
    assert_equal "$(events best '[.config.P, .provisional, .default_ms < .time_ms]')" '[2,false,true]'
}

@test "configs with the same machine code are measured once" {
    kernel 'usleep(P == 2 ? 3000 : 1000); for (int i = 0; i < 64; i++) y[i] = x[i];'
    run -0 --separate-stderr tunectl run --json k.c
    assert_equal "$(events trial 'select(.config.P == 3).time_ms')" "$(events trial 'select(.config.P == 1).time_ms')"
    assert_equal "$(events best .config.P)" 1
}

@test "when every config fails, the commonest cause is said once" {
    REFERENCE='void g(float *y, const float *x) { for (int i = 0; i < 64; i++) y[i] = x[i]; }'
    kernel 'for (int i = 0; i < 64; i++) y[i] = x[i] + P;' 'verify: {kernel: g}'
    run -1 --separate-stderr tunectl run -q k.c
    assert_contains "${stderr?}" 'no config worked: 3 of 3 gave wrong_result'
    assert_equal "$(grep -c 'values differ' <<<"$stderr")" 1
}

@test "a kernel that never compiles is reported in the compiler's words" {
    kernel 'y[0] = undeclared_name;'
    run -1 --separate-stderr tunectl run k.c
    assert_contains "$stderr" 'k.c:7'
    assert_contains "$stderr" undeclared_name
}

@test "a reference that crashes, writes nothing or gives only NaNs fails the shape" {
    REFERENCE='void g(float *y, const float *x) { *(volatile int *)8 = 1; }'
    kernel 'y[0] = x[0];' 'verify: {kernel: g}'
    run -1 --separate-stderr tunectl run k.c
    assert_contains "$stderr" 'the reference failed: it ended the process'
    REFERENCE=
    kernel ''
    run -1 --separate-stderr tunectl run k.c
    assert_contains "$stderr" 'it wrote nothing'
    kernel 'for (int i = 0; i < 64; i++) y[i] = __builtin_sqrtf(-2 - x[i]);'
    run -1 --separate-stderr tunectl run k.c
    assert_contains "$stderr" 'only NaNs'
}

@test "an inout buffer starts afresh at every launch" {
    Y='inout f32[64] = 1' kernel 'if (y[0] != 1) __builtin_trap(); for (int i = 0; i < 64; i++) y[i] += x[i] + 2; usleep(P);'
    run -0 --separate-stderr tunectl run --json k.c
    assert_equal "$(count_events trial '.status == "ok" and .samples > 1')" 3
}

@test "skipping a byte whose right value looks unwritten does not win" {
    Y='out u8[64]' Y_TYPE='unsigned char' \
        kernel 'usleep(P == 3 ? 0 : 3000 * P); for (int i = 0; i < 64; i++) if (P < 3 || i != 9) y[i] = i == 9 ? 0xa5 : i;'
    run -0 --separate-stderr tunectl run --json k.c
    assert_equal "$(events trial 'select(.config.P == 3).status')" wrong_result
    assert_contains "$(events trial 'select(.config.P == 3).message')" 'y[9] is unwritten, expected 165'
    assert_equal "$(events best .config.P)" 1
}

@test "a byte that equals the poison gets the same tolerance as any other" {
    Y='out u8[255]' Y_TYPE='unsigned char' \
        kernel 'for (int i = 0; i < 255; i++) y[i] = P == 3 ? i + 2 : i + P - 1;' 'verify: {atol: 1}'
    run -0 --separate-stderr tunectl run --json k.c
    assert_equal "$(events trial '"\(.config.P) \(.status)"' | sort | xargs)" '1 ok 2 ok 3 wrong_result'
}

@test "a sum that is huge or infinite excuses nothing" {
    local value
    for value in 1e200 '__builtin_inf()'; do
        Y='out f64[2]' Y_TYPE=double kernel "y[0] = P == 3 ? 1 : $value; y[1] = 1;" 'verify: {reduce: {y: sum}}'
        run -0 --separate-stderr tunectl run --json k.c
        assert_equal "$(events trial '"\(.config.P) \(.status)"' | sort | xargs)" '1 ok 2 ok 3 wrong_result'
    done
}

@test "a config's floating-point mode holds for its own calls alone" {
    # As -ffast-math does, P = 2 sets a mode when it is loaded. P = 3 sets one when it is called.
    cat >k.c <<'K'
/* tunectl:
kernel: f
params: {P: [1, 2, 3, 4], SAME_CODE: {values: [1, 2], as: launch}}
args: {y: "out i32[1]", unused: "i32 = SAME_CODE"}
*/
#include <fenv.h>
#include <unistd.h>
__attribute__((constructor)) static void start(void) { if (P == 2) fesetround(FE_UPWARD); }
void f(int *y, int unused) {
    *y = fegetround() == (P == 2 ? FE_UPWARD : FE_TONEAREST);
    if (P == 3) fesetround(FE_DOWNWARD);
    usleep(P == 2 ? 1000 : 1010 + P);
}
K
    run -0 --separate-stderr tunectl run --json k.c
    assert_equal "$(events trial .status | sort | uniq -c | xargs)" '8 ok'
}

@test "a buffer may be empty, and is guarded even then" {
    printf '%s\n' '/* tunectl:' 'params: {P: [1, 2, 3]}' 'args:' '  y: out f32[1]' \
        '  x: in f32[0] = sorted(uniform(0, 1))' '  z: inout f32[0]' '  s: scratch f32[1 - P % 2]' '*/' \
        'void f(float *y, float *x, float *z, float *s) { *y = 1; if (P > 1) *s = 9; }' >k.c
    run -0 --separate-stderr tunectl run --json k.c
    assert_equal "$(events trial '"\(.config.P) \(.status)"' | sort | xargs)" '1 ok 2 ok 3 wrong_result'
}

@test "a timeout is tried again under a larger limit only" {
    kernel 'usleep(P == 2 ? 1500000 : 1000 * P); for (int i = 0; i < 64; i++) y[i] = x[i];'
    run -0 --separate-stderr tunectl run --json --timeout 700ms k.c
    assert_equal "$(events trial 'select(.status == "timeout").config.P')" 2
    run -0 --separate-stderr tunectl run --json --timeout 700ms k.c
    assert_equal "$(count_events trial)" 0
    run -0 --separate-stderr tunectl run --json --timeout 20s k.c
    assert_equal "$(events trial '[.config.P, .status]')" '[2,"ok"]'
}

@test "a budget ends the search with a raced winner" {
    kernel 'usleep(20000 + P); for (int i = 0; i < 64; i++) y[i] = x[i];'
    run -0 --separate-stderr tunectl run --json --budget 1s --param "P=$(seq -s, 1 500)" k.c
    (($(count_events trial) < 500))
    assert_equal "$(events best .provisional)" false
    assert_contains "$stderr" budget
}
