# Triton and Helion programs on this machine's GPU. python3 needs PyTorch, Triton and Helion.
load ../e2e/helpers/common

setup() {
    isolate
    cp "$ROOT"/tests/fixtures/python/{hazards,counting,collecting,helion_add}.py "$ROOT"/kernels/*.py .
}

tune() { run -0 --separate-stderr tunectl run --json "$@"; }
statuses() { events trial "select(.kernel == \"$1\") | [.config.BLOCK, .status] | @tsv" | sort -n | xargs; }

assert_no_benchmarks() {
    run -0 "$@"
    assert_contains "$output" 'benchmark calls: 0'
}

@test "in-place, atomic and pre_hook kernels are verified, and exec never benchmarks them" {
    tune hazards.py -- hooked atomic_sum in_place
    assert_equal "$(statuses in_place)" '128 ok 256 ok 512 ok 1024 wrong_result'
    assert_equal "$(statuses atomic_sum)" '256 ok 1024 ok 4096 wrong_result'
    assert_equal "$(statuses hooked)" '512 ok 1024 ok 2048 ok'
    assert_equal "$(events best .verified | xargs)" 'default default default'
    assert_no_benchmarks tunectl exec --on-miss fail -- python3 counting.py hazards.py hooked atomic_sum in_place
}

@test "a view into a large pool is verified and put back, and exec serves the workers of torchrun" {
    tune hazards.py -- in_place --in-a-pool
    assert_equal "$(statuses in_place)" '128 ok 256 ok 512 ok 1024 wrong_result'
    run -0 tunectl exec --on-miss fail -- python3 -m torch.distributed.run --nproc-per-node 2 \
        --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1 counting.py hazards.py in_place
    assert_equal "$(grep -o 'benchmark calls: [0-9]' <<<"$output" | xargs)" 'benchmark calls: 0 benchmark calls: 0'
}

@test "configs that fault, hang or do not compile cost only themselves" {
    tune hazards.py --timeout 1s -- faulty
    assert_equal "$(statuses faulty)" '100 compile_error 128 ok 256 crash 512 timeout 1024 ok'
    assert_equal "$(events best .provisional)" false
}

@test "compiles may collect garbage and ask about the GPU, and no copy of an argument stays" {
    tune -v collecting.py
    assert_equal "$(statuses fill)" '256 ok 256 ok 1024 ok 1024 ok'
    assert_contains "$(tr '\n' ' ' <<<"${stderr?}")" '1.0 with 256 MiB 2.0 with 256 MiB'
}

@test "loads with evict_last find the L2 as cold as any" {
    tune hazards.py -- chase
    local plain pinned
    plain=$(events best 'select(.shape.POLICY == "evict_first").time_ms')
    pinned=$(events best 'select(.shape.POLICY == "evict_last").time_ms')
    echo "plain $plain ms, pinned $pinned ms" >&3
    jq -en "$pinned > 0.9 * $plain"
}

@test "the matmul is tuned, and Triton loads its export" {
    tune triton_matmul.py -- 1000
    assert_equal "$(count_events trial '.status == "ok"')" 48
    tunectl export triton_matmul.py --format triton -o exported
    TRITON_CACHE_DIR=$PWD/exported TRITON_CACHE_AUTOTUNING=1 \
        assert_no_benchmarks python3 counting.py triton_matmul.py 1000
}

@test "Helion's search resumes, and exec serves a kernel with a function argument" {
    tune helion_softmax.py --trials 8
    assert_equal "$(count_events trial)" 8
    tune helion_softmax.py --trials 16
    assert_equal "$(events 'done' '[.evaluated, .reused]')" '[8,8]'
    assert_no_benchmarks tunectl exec --on-miss fail -- python3 counting.py helion_softmax.py
}

@test "Helion loads its export, and a list of configs is tuned too" {
    tune helion_add.py --trials 10 -- --listed
    assert_equal "$(events best .kernel | xargs)" 'accumulate listed'
    assert_equal "$(count_events trial '.status == "wrong_result"')" 0
    run -0 tunectl export helion_add.py --format helion -o exported
    assert_contains "$output" "'listed' is left out"
    HELION_CACHE_DIR=$PWD/exported HELION_ASSERT_CACHE_HIT=1 \
        assert_no_benchmarks python3 counting.py helion_add.py
}
