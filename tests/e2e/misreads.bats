#!/usr/bin/env bats
# Specs that do not mean what they say. tests/unit/test_spec_misreads.c has the cases.
load helpers/common

setup() { isolate; }

# kernel PARAMS [LINE]...: a C kernel that uses P, after the lines.
kernel() {
    printf '%s\n' '/* tunectl:' "params: $1" 'shapes: {N: 4}' 'args: {y: out i32[1]}' \
        "flags: -I$BATS_TEST_TMPDIR/host" '*/' "${@:2}" 'void k(int *y) { *y = P > 0; }' >k.c
}

@test "a parameter is used if a header on the host uses it, and else refused there" {
    mkdir -p "$BATS_TEST_TMPDIR"/{host,project} && cd "$BATS_TEST_TMPDIR/project"
    echo '#include "inner.h"' >../host/library.h
    printf '%s\n' 'int room[DEPTH];' '#define SIZE(axis) TILE_##axis' >../host/inner.h
    kernel '{P: [1], DEPTH: [1, 2], TILE_M: [1, 2]}' '#include <stddef.h>' '#include <library.h>'
    run -0 tunectl check k.c
    kernel '{P: [1], DEPTH: [1], SPARE: [1, 2]}' '#include <stddef.h>' '#include <library.h>'
    for command in check run; do
        run -2 tunectl $command k.c
        assert_contains "$output" "params.SPARE: neither the source nor the spec uses it"
    done
}

@test "an unused parameter stops a search, but not a look at the cache" {
    kernel '{P: [1], SPARE: [1, 2]}'
    run -2 tunectl run k.c
    assert_contains "$output" "k.c:2: params.SPARE"
    run -4 tunectl best k.c
}

@test "a playbook's keys and flags are held to the same" {
    kernel '{P: [1]}'
    local task
    for task in 'shapes: {N: 2^20}|2 ** 20' 'shape: N=10^6|10 ** 6' 'params: {P: 1-8}|range(1, 9)' \
        'param: {P: [1..8]}|range(1, 9)' 'shape: {N: 16,384}|[16, 384]' "strategy: auto, trials:5|'trials: 5'"; do
        echo "tasks: [{tune: k.c, ${task%|*}}]" >play.yml
        run -2 tunectl play play.yml --dry-run
        assert_contains "$output" "${task#*|}"
    done
    printf '%s\n' $'name: Bob\xe2\x80\x99s kernels' 'tasks: [{tune: k.c, shape: {N: [16, 384]}}]' >play.yml
    run -0 --separate-stderr tunectl play play.yml --json
    assert_equal "$(events best .shape.N | sort -n | xargs)" '16 384'
}
