# Two pretended GPUs on this machine (fixtures/stand_in_driver), and a kernel k.cu for them.

use_stand_in_gpus() {
    tunectl hosts localhost --json | grep -q '"nvrtc"' || skip 'NVRTC is not installed'
    cc -w -shared -fPIC -o libcuda.so.1 "$ROOT/tests/fixtures/stand_in_driver/libcuda.c"
    ln -s libcuda.so.1 libnvidia-ml.so.1
    export LD_LIBRARY_PATH=$PWD STAND_IN_LOG=$PWD/launches HOME=$PWD
    cat >k.cu <<'K'
/* tunectl:
params: {BLOCK: "range(32, 513, 32)", STEP: [1, 2, 3]}
block: BLOCK
grid: 1
args: {y: "out f32[512]"}
verify: off
*/
__global__ void k(float *y) { y[threadIdx.x] = BLOCK * 10 + STEP; }
K
}

no_context_is_open() { ! ps -p "$(paste -sd, contexts)" >/dev/null; }
