load helpers/common
load helpers/sshd
load helpers/jobs

setup() {
    setup_jobs
    sed -i 's/X: \[.*/X: [4, 1, 3]/' nap.c
    start_host alpha
    run -0 --separate-stderr tune alpha
    assert_equal "$(tried)" '1 3 4'
}
teardown() { teardown_jobs; }

assert_cached() {
    assert_equal "$(events 'done' '[.evaluated, .reused]')" '[0,3]'
    assert_equal "$(events best .cached)" true
    assert_nap_won
}

@test "a repeat starts no job on the host, and neither does an edited comment" {
    local first
    first=$(events best .time_ms)
    run -0 --separate-stderr tune alpha -v
    assert_cached
    assert_equal "$(events best .time_ms)" "$first"
    assert_equal "$(count_events profile)" 0

    echo '/* a remark */' | tee -a nap.c >>nap.h
    run -0 --separate-stderr tune alpha
    assert_cached
}

@test "an edit to the code or to a header is tuned anew" {
    sed -i 's/i + 1/i + 2/' nap.c
    run -0 --separate-stderr tune alpha
    assert_equal "$(tried)" '1 3 4'
    sed -i 's/NAP_US 3000/NAP_US 3001/' nap.h
    run -0 --separate-stderr tune alpha
    assert_equal "$(tried)" '1 3 4'
}

@test "two headers of one name are told apart" {
    mkdir a b
    echo '#define FIRST 1' >a/same.h
    echo '#define SECOND 2' >b/same.h
    printf '#include "%s/same.h"\n' a b >>nap.h
    run -0 --separate-stderr tune alpha
    mv a c && mv b a && mv c b
    run -0 --separate-stderr tune alpha
    assert_equal "$(tried)" '1 3 4'
}

@test "one more value or shape evaluates only what is new" {
    sed -i 's/X: \[.*/X: [4, 1, 3, 7]/' nap.c
    run -0 --separate-stderr tune alpha
    assert_equal "$(tried)" 7
    assert_equal "$(events 'done' '[.evaluated, .reused]')" '[1,3]'
    assert_nap_won
    run -0 --separate-stderr tune alpha --shape N=4 --shape N=8
    assert_equal "$(events trial .shape.N | xargs)" '8 8 8 8'
    assert_equal "$(events best '[.shape.N, .cached]' | sort | xargs)" '[4,true] [8,false]'
}

@test "--retune, --max-age and another --tag measure again" {
    local flags
    for flags in --retune --max-age=1ms --tag=other; do
        run -0 --separate-stderr tune alpha "$flags"
        assert_equal "$(tried)" '1 3 4'
        assert_nap_won
    done
    run -0 --separate-stderr tune alpha --max-age 1d
    assert_cached
}

@test "an edit to a header of the host is tuned anew, however the compiler comes to read it" {
    local way outside=$BATS_TEST_TMPDIR/outside
    mkdir "$outside"
    for way in "-include $outside/value.h" "-idirafter $outside -include value.h"; do
        printf '%s\n' '/* tunectl:' 'params: {P: [1]}' 'args: {y: "out i32[1]"}' "flags: $way" \
            'verify: {kernel: right}' 'kernel: f' '*/' 'void f(int *y) { *y = VALUE; }' \
            'void right(int *y) { *y = 1; }' >k.c
        echo '#define VALUE 1' >"$outside/value.h"
        run -0 tunectl run k.c
        echo '#define VALUE 2' >"$outside/value.h"
        run -1 --separate-stderr tunectl run --json k.c
        assert_equal "$(events trial .status)" wrong_result
    done
}

write_half_kernel() { # SPEC_LINE
    printf '%s\n' '/* tunectl:' "$1" 'args: {y: "out f32[1]"}' 'verify: {values: {y: 0.5}}' '*/' \
        'void f(float *y) { *y = 1 / X; }' >k.c
}

@test "2 is not 2.0, as a parameter or in a shape, though --param may say either" {
    write_half_kernel 'params: {X: [2.0]}'
    run -0 tunectl run k.c
    run -0 --separate-stderr tunectl run k.c --json --param X=2
    assert_equal "$(events best .cached)" true
    write_half_kernel 'params: {X: [2]}'
    run -4 tunectl best k.c
    run -1 --separate-stderr tunectl run k.c --json
    assert_equal "$(events trial .status)" wrong_result

    write_half_kernel 'defines: {X: N}'
    run -0 tunectl run k.c --shape N=2.0
    run -1 tunectl run k.c --shape N=2
}

@test "a value with more digits than a record keeps is tuned and reused" {
    write_half_kernel 'params: {X: [2.0], THIRD: [1 / 3]}'
    run -0 tunectl run k.c
    run -0 --separate-stderr tunectl run k.c --json
    assert_equal "$(events best '[.config.THIRD, .cached]')" '[0.333333333333333,true]'
}

# The host has a clock of its own, which is a day behind.
start_late_host() {
    cc -shared -fPIC -o late.so -x c - <<<'#include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int clock_gettime(clockid_t clock, struct timespec *now) {
            int failed = syscall(SYS_clock_gettime, clock, now);
            return now->tv_sec -= clock == CLOCK_REALTIME ? 86400 : 0, failed;
        }'
    LATE=("LD_PRELOAD=$PWD/late.so" ASAN_OPTIONS=verify_asan_link_order=0)
    start_host late "tunectl_env=${LATE[*]}"
}

# The winner becomes wrong, with no change that the cache could see.
write_fickle_kernel() {
    printf '%s\n' '/* tunectl:' 'params: {X: [1, 2]}' 'args: {y: "out i32[1]"}' '*/' '#include <unistd.h>' \
        "void f(int *y) { usleep(X == 1 ? 20000 : 0); *y = X == 1 || access(\"$PWD/broken\", F_OK); }" >k.c
}

assert_only_1_is_right() {
    assert_equal "$(tunectl export k.c --format csv "$@" | tail -n +2 | cut -d, -f1,2 | sort | xargs)" '1,ok 2,wrong_result'
}

@test "what a host with a late clock measures again replaces the older trial, and is young" {
    start_late_host
    write_fickle_kernel
    run -0 tunectl run k.c -i "$INVENTORY" --hosts alpha
    touch broken
    run -0 tunectl run k.c -i "$INVENTORY" --hosts late --retune
    assert_only_1_is_right
    run -0 --separate-stderr tunectl run k.c -i "$INVENTORY" --hosts late --max-age 1h --json
    assert_equal "$(events best '[.config.X, .cached]')" '[1,true]'
}

@test "what a controller with a late clock measures again replaces the older trial, in any merge" {
    start_late_host
    write_fickle_kernel
    run -0 tunectl run k.c --cache first
    cp -r first second
    touch broken
    run -0 env "${LATE[@]}" "$TUNECTL_BIN" run k.c --cache second --retune --detach
    run -0 env "${LATE[@]}" "$TUNECTL_BIN" wait --cache second
    assert_only_1_is_right --cache second
    tunectl cache merge second --cache both
    tunectl cache merge first --cache both
    assert_only_1_is_right --cache both
    tunectl cache merge second --cache first
    assert_only_1_is_right --cache first
}
