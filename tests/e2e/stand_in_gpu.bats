# A GPU job's bookkeeping, with the real NVRTC and a stand-in driver that launches nothing.
# tests/gpu/ covers what only a GPU can show.
load helpers/common
load helpers/stand_in

setup() {
    isolate
    use_stand_in_gpus
}

@test "both GPUs of a host measure, and a crash is repeated once before it counts" {
    run -0 --separate-stderr tunectl run --json --strategy exhaustive k.cu
    assert_equal "$(count_events trial) $(events best .config.BLOCK)" '48 128'
    assert_equal "$(events trial 'select(.status == "crash").config.BLOCK' | xargs)" '96 96 96'
    assert_equal "$(cut -d' ' -f1 launches | sort -u | xargs)" '0 1'
    local crashes
    crashes=$(grep -c ' 96$' launches)
    ((crashes > 3 && crashes <= 6))
}

@test "tunectl_gpus keeps a job off the other GPU" {
    echo 'box ansible_connection=local tunectl_gpus=1' >inventory
    run -0 --separate-stderr tunectl run -i inventory --hosts box --param BLOCK=64,128 k.cu
    assert_equal "$(cut -d' ' -f1 launches | sort -u)" 1
}

@test "a launch that the machine's trouble refused is not held against the config" {
    local mps_rpc_failure=806 invalid_value=1
    STAND_IN_REFUSAL=$mps_rpc_failure run -1 --separate-stderr tunectl run --json --param BLOCK=64 --param STEP=1 k.cu
    assert_equal "$(events trial .status | sort -u)" host_fault
    STAND_IN_REFUSAL=$invalid_value run -1 --separate-stderr tunectl run --json --param BLOCK=64 --param STEP=1 k.cu
    assert_equal "$(events trial .status)" launch_error
}

@test "NVML is still used once it has dropped a deprecated function" {
    cc -w -shared -fPIC -o libcuda.so.1 "$ROOT/tests/fixtures/stand_in_driver/libcuda.c" \
        -DnvmlDeviceGetCurrentClocksThrottleReasons=nvmlDeviceGetCurrentClocksEventReasons
    touch foreign
    run -0 --separate-stderr tunectl hosts localhost --json
    assert_equal "$(events host '[.. | .processes? // empty]')" '[2,2]'
}

@test "a driver from before CUDA 12 is refused, with the version to install" {
    cc -w -shared -fPIC -o libcuda.so.1 "$ROOT/tests/fixtures/stand_in_driver/libcuda.c" \
        -DcuTensorMapEncodeTiled=not_yet_there
    run -1 tunectl run k.cu
    assert_contains "$output" 'the NVIDIA driver is too old'
    assert_contains "$output" '525 (CUDA 12.0)'
}
