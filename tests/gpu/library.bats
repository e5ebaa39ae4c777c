# Tunes the kernels in kernels/ on this machine's GPU, and prints their default and tuned times.
# sweep.bats sweeps all of sgemm.cu.
load ../e2e/helpers/common
load ../e2e/helpers/features

setup() { isolate; }

# tune FILE [FLAG]...: every config that is tried must be right.
tune() {
    run -0 --separate-stderr tunectl run --json "$ROOT/kernels/$1" "${@:2}"
    assert_equal "$(events trial 'select(.status != "ok") | [.config, .status, .message]')" ''
    assert_equal "$(events best '[.verified, .provisional]' | sort -u)" '["reference",false]'
}

sweep() {
    tune "$1" --strategy exhaustive
    events best '"# \(.kernel) \(.shape): \(.default_ms) ms by default, \(.time_ms) ms with \(.config) \(.metrics)"' >&3
}

# at_odd_size FILE SHAPE: a shape that no tile divides.
at_odd_size() { tune "$1" --shape "$2" --strategy random --trials 12; }

@test "sgemm" {
    at_odd_size sgemm.cu M=301,N=260,K=140
}

@test "stencil" {
    sweep stencil.cu
    at_odd_size stencil.cu NX=70,NY=19,NZ=37
}

@test "reduction" {
    sweep reduction.cu
}

@test "convolution" {
    sweep convolution.cu
    at_odd_size convolution.cu WIDTH=150,HEIGHT=77,FILTER=5
}

@test "transpose" {
    sweep transpose.cu
    assert_equal "$(count_events best)" 2
    at_odd_size transpose.cu M=131,N=70,T=f64
}

@test "softmax, where the fused variant wins" {
    sweep softmax.cu
    assert_equal "$(events best .config.variant)" fused
    at_odd_size softmax.cu ROWS=37,COLS=1001
}

@test "attention, where the tiled variant wins" {
    sweep attention.cu
    assert_equal "$(events best .config.variant)" tiled
    at_odd_size attention.cu HEADS=2,SEQ=77,DIM=32
}

@test "tma_gemm" {
    needs_sm_90
    sweep tma_gemm.cu
    at_odd_size tma_gemm.cu M=301,N=262,K=328
}
