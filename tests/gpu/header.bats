# Builds examples/transpose from an exported header, and holds its time against the tuned one.
load ../e2e/helpers/common

setup() { isolate; }

example() { MAKEFLAGS='' make -s -f "$ROOT/examples/transpose/Makefile" TUNECTL="$TUNECTL_BIN" "$@"; }

@test "the example application reaches the tuned time within 3%" {
    example tune
    example
    run -0 --separate-stderr tunectl best --json "$ROOT/kernels/transpose.cu"
    local tuned_ms config
    tuned_ms=$(events best .time_ms)
    config=$(events best '.config | "TILE=\(.TILE) ROWS=\(.ROWS) PAD=\(.PAD)"')

    run -0 ./transpose 16384 8192
    echo "# tuned: $tuned_ms ms; the application: $output" >&3
    assert_contains "$output" "exact $config right"
    awk -v tuned="$tuned_ms" '{ exit !($6 > 0.97 * tuned && $6 < 1.03 * tuned) }' <<<"$output"

    run -0 ./transpose 1001 333
    assert_contains "$output" "nearest $config right"
}
