// The sum of an array. A grid sized to the GPU strides over it, each block adds up its threads'
// sums through warp shuffles, and one atomic a block finishes the job.

/* tunectl:
kernel: reduce
params:
  BLOCK: pow2(128, 1024)
  WIDTH: [1, 2, 4]    # floats in one load
  UNROLL: {values: [1, 2, 4, 8], as: constexpr}   # nvcc expands no macro in #pragma unroll
  BLOCKS_PER_SM: {values: [1, 2, 4, 8, 16], as: launch}
require:
  - BLOCK * BLOCKS_PER_SM <= 4096
shapes:
  - {N: 2 ** 24 + 3}
block: BLOCK
grid: BLOCKS_PER_SM * device.sm_count
args:
  total: inout f32[1] = 0   # restored before every launch
  x: in f32[N] = randint(-8, 9)
  n: i64 = N
verify:
  kernel: reduce_naive
  block: 256
  grid: cdiv(N, 256)
  # Small whole numbers add up exactly in any order, so even one lost element shows.
  rtol: 0
  atol: 0
metrics:
  gb_per_s: 4 * N / time_ms / 1e6
*/

struct alignas(4 * WIDTH) Pack {
    float lanes[WIDTH];
};

__device__ float warp_sum(float value) {
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(0xffffffff, value, distance);
    return value;
}

__global__ void __launch_bounds__(BLOCK)
    reduce(float *total, const float *__restrict__ x, long long n) {
    long long thread = (long long)blockIdx.x * BLOCK + threadIdx.x, packs = n / WIDTH;
    float sum = 0;
#pragma unroll UNROLL
    for (long long i = thread; i < packs; i += (long long)gridDim.x * BLOCK) {
        Pack pack = reinterpret_cast<const Pack *>(x)[i];
        for (float lane : pack.lanes)
            sum += lane;
    }
    if (thread < n % WIDTH)
        sum += x[packs * WIDTH + thread];

    __shared__ float warp_sums[BLOCK / 32];
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0)
        warp_sums[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x >= 32)
        return;
    sum = warp_sum(threadIdx.x < BLOCK / 32 ? warp_sums[threadIdx.x] : 0);
    if (threadIdx.x == 0)
        atomicAdd(total, sum);
}

__global__ void reduce_naive(float *total, const float *x, long long n) {
    long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        atomicAdd(total, x[i]);
}
