# What a host says about its GPU, and one that has only the driver.
load ../e2e/helpers/common
load ../e2e/helpers/sshd
load ../e2e/helpers/link

setup() { isolate; }
teardown() { stop_sshds; }

@test "hosts shows the GPU as nvidia-smi does, also from what the host remembers" {
    start_sshd gpubox
    expected=$(nvidia-smi --query-gpu=name,uuid,driver_version --format=csv,noheader | sort)
    for _ in asked remembered; do
        run -0 --separate-stderr on_hosts hosts --json -v
        grep 'found the gpus' <<<"${stderr?}" >&3
        assert_equal "$(events host '.gpus[] | "\(.device.name), \(.id), \(.conditions.driver)"' | sort)" "$expected"
        assert_equal "$(find "$(workdir_of gpubox)/facts" -type f | wc -l)" 1
    done
    on_hosts hosts "$(events host '.gpus[0].device.arch')" >&3
}

@test "CUDA_VISIBLE_DEVICES and tunectl_gpus hide a GPU that the host remembers" {
    start_sshd open "tunectl_workdir=$PWD/shared"
    start_sshd hidden "tunectl_workdir=$PWD/shared" tunectl_env=CUDA_VISIBLE_DEVICES=-1
    start_sshd barred "tunectl_workdir=$PWD/shared" tunectl_gpus=99
    run -0 on_hosts hosts open
    run -0 --separate-stderr on_hosts hosts --json
    assert_equal "$(events host 'select(.gpus != []).host')" open
}

@test "a host with only the driver tunes with the NVRTC that it is sent" {
    mkdir empty
    start_sshd bare "tunectl_cuda_home=$PWD/empty"
    cat >half.cu <<'EOF'
/* tunectl:
params: {BLOCK: [64, 128]}
block: BLOCK
grid: 1024 // BLOCK
args:
  y: out f16[1024]
*/
#include <cuda_fp16.h>
__global__ void count(__half *y) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    y[i] = __int2half_rn(i);
}
EOF
    run -0 --separate-stderr on_hosts run --hosts bare --json half.cu
    assert_contains "$stderr" "sending NVRTC"
    assert_equal "$(count_events trial '.status == "ok"')" 2
    run -0 --separate-stderr on_hosts run --hosts bare --retune half.cu
    refute_contains "$stderr" "sending NVRTC"
}
