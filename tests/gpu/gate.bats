# The gate's fingerprint, whose sums are made on the device.
load ../e2e/helpers/common

setup() {
    isolate
    cat >twice.cu <<'KERNEL'
/* tunectl:
params: {BLOCK: [128, 256]}
shapes: [{N: 1000003}]
block: BLOCK
grid: (N + BLOCK - 1) // BLOCK
args:
  y: out f32[N]
  x: in f32[N]
  n: i32 = N
*/
__global__ void twice(float *y, const float *x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = 2 * x[i];
}
KERNEL
    tunectl run -q twice.cu
    tunectl export -q twice.cu --format json -o winners.json
}

gate() { # STATUS EXPRESSION
    sed -i "s/y\[i\] = .*;/y[i] = $2;/" twice.cu
    run "$1" --separate-stderr tunectl run twice.cu --json --baseline winners.json --fail-slower 100%
}

@test "the same answer passes, also rounded otherwise, and another does not" {
    gate -0 '2 * x[i]'
    gate -0 '(x[i] + 3) + (x[i] - 3)'
    gate -5 '3 * x[i]'
    assert_equal "$(events baseline .status)" changed
    gate -5 '2 * x[i] + 4 * (i == 500001)'
    assert_contains "${stderr?}" 'in 1 of that buffer'
}

@test "the device makes the fingerprint that a CPU makes" {
    sed -e '/^block:/d; /^grid:/d; s/__global__ //; /int i = /d; s/if (i < n)/for (int i = 0 * BLOCK; i < n; i++)/' twice.cu >twice.c
    run -0 --separate-stderr tunectl run twice.c --json
    assert_equal "$(events best .answer | jq -S .)" "$(jq -S '.winners[0].answer' winners.json)"
}
