# The main job, on this machine's GPU through a real sshd.
load ../e2e/helpers/common
load ../e2e/helpers/sshd

setup() {
    isolate
    start_sshd gpubox
}
teardown() { stop_sshds; }

tune() { tunectl run -i "$INVENTORY" --hosts gpubox "$@"; }
verdict_of() { events trial "select(.config.MODE == \"$1\") | \"\(.status): \(.message)\""; }

@test "sgemm is swept with every core compiling, and a repeat evaluates nothing" {
    run -0 --separate-stderr tune -v --json --strategy exhaustive "$ROOT/kernels/sgemm.cu"
    echo "${stderr?}" >&3
    (($(count_events trial '.status == "ok"') >= 500))
    assert_equal "$(count_events trial '.status | IN("wrong_result", "crash", "host_fault")')" 0
    assert_equal "$(events best '[.verified, .provisional, .time_ms < .default_ms]')" '["reference",false,true]'
    assert_equal "$(events profile .workers)" "$(nproc)"
    local winner
    winner=$(events best .config)

    run -0 --separate-stderr tune --json --strategy exhaustive "$ROOT/kernels/sgemm.cu"
    assert_equal "$(events 'done' .evaluated) $(events best .config)" "0 $winner"
    tunectl best "$ROOT/kernels/sgemm.cu" >&3
}

@test "each bad config gets its status, and the right one wins" {
    run -0 --separate-stderr tune --json "$ROOT/tests/fixtures/verdicts/faults.cu"
    assert_contains "$(verdict_of NO_COMPILE)" 'compile_error: '
    assert_contains "$(verdict_of FAULT)" 'crash: the kernel faulted: an illegal memory access'
    assert_contains "$(verdict_of TRAP)" 'crash: the kernel faulted'
    assert_contains "$(verdict_of SPIN)" 'timeout: '
    assert_contains "$(verdict_of SKIP)" 'wrong_result: y[61700] is unwritten'
    assert_contains "$(verdict_of OVERRUN)" "wrong_result: wrote past the end of 'y': to index 100000"
    assert_contains "$(verdict_of OFF_BY_ONE)" 'wrong_result: y[5] is '
    assert_contains "$(verdict_of SPOILS_INPUT)" "wrong_result: wrote to 'x'"
    assert_contains "$(verdict_of SPOILS_LATER)" "wrong_result: wrote to 'x'"
    assert_contains "$(verdict_of TOO_MANY_THREADS)" 'launch_error: a block of 2048 threads'
    assert_contains "$(verdict_of TOO_MUCH_SHARED)" 'launch_error: 10000000 bytes of shared memory'
    assert_equal "$(events trial 'select(.config.MODE == "SLOWER").pruned')" true
    assert_equal "$(events best '[.config.MODE, .verified]')" '["FAST","reference"]'
}

# In separate runs, since in a race one config's pinned lines would also serve the other.
@test "loads with evict_last find the L2 as cold as any" {
    chase_ms() {
        sed "s/PINS: \[0\]/PINS: [$1]/; s/l2: cold/l2: $2/" "$ROOT/tests/fixtures/verdicts/pinning.cu" >pinning.cu
        tune --json pinning.cu | jq 'select(.event == "best").time_ms'
    }
    local plain pinned warm
    plain=$(chase_ms 0 cold) pinned=$(chase_ms 1 cold) warm=$(chase_ms 0 warm)
    echo "plain $plain ms, pinned $pinned ms, warm $warm ms" >&3
    jq -en "$warm < 0.8 * $plain and $pinned > 0.9 * $plain"
}

@test "args that do not fit the kernel are refused before any launch" {
    sed 's/n: i32 = N/n: i64 = N/' "$ROOT/tests/fixtures/verdicts/faults.cu" >faults.cu
    run -2 --separate-stderr tune --json faults.cu
    assert_contains "$(events spec_error .message)" 'faults.cu:'
    assert_equal "$(count_events trial)" 0
}

@test "hosts shows the GPU" {
    run -0 --separate-stderr tunectl hosts -i "$INVENTORY" gpubox
    assert_contains "$output" "$(nvidia-smi --query-gpu=name --format=csv,noheader | head -1)"
}
