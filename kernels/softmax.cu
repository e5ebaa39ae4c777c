// The softmax of each row of a matrix, written two ways, with a block to a row. Three passes read
// the matrix three times; the fused kernel reads it once and holds its row in registers.

/* tunectl:
kernel: softmax
shapes:
  - {ROWS: 4096, COLS: 4096}
grid: ROWS
args:
  y: out f32[ROWS, COLS]
  x: in f32[ROWS, COLS] = normal(0, 2)
  maxima: scratch f32[ROWS]
  sums: scratch f32[ROWS]
  cols: i32 = COLS
variants:
  three_pass:
    params:
      SCAN_BLOCK: {values: [256, 128, 512, 1024], as: launch}
      WRITE_BLOCK: {values: [256, 128, 512, 1024], as: launch}
    steps:
      - {kernel: row_max, block: SCAN_BLOCK, args: [maxima, x, cols]}
      - {kernel: row_sum, block: SCAN_BLOCK, args: [sums, x, maxima, cols]}
      - {kernel: normalise, block: WRITE_BLOCK, args: [y, x, maxima, sums, cols]}
  fused:
    kernel: softmax<BLOCK, per_thread>
    params:
      BLOCK: pow2(32, 1024)
    let:
      per_thread: cdiv(COLS, BLOCK)
    require:
      - per_thread <= 32   # longer rows are left to the three passes
    block: BLOCK
    args: [y, x, cols]
verify:
  kernel: softmax_naive
  block: 32
  grid: cdiv(ROWS, 32)
  args: [y, x, ROWS, cols]
  rtol: 1e-4   # most outputs are tiny, so each is held to its own size
  atol: 0
metrics:
  gb_per_s: 2 * 4 * ROWS * COLS / time_ms / 1e6
*/

#include "block_reduce.cuh"

template <int BLOCK, int PER_THREAD>
__global__ void __launch_bounds__(BLOCK)
    softmax(float *__restrict__ y, const float *__restrict__ x, int cols) {
    size_t row = (size_t)blockIdx.x * cols;
    float held[PER_THREAD], greatest = LOWEST, sum = 0;
#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) {
        int col = i * BLOCK + threadIdx.x;
        held[i] = col < cols ? x[row + col] : LOWEST;
        greatest = fmaxf(greatest, held[i]);
    }
    greatest = block_max(greatest);
#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) {
        held[i] = __expf(held[i] - greatest);
        sum += held[i];
    }
    float scale = 1 / block_sum(sum);
#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) {
        int col = i * BLOCK + threadIdx.x;
        if (col < cols)
            y[row + col] = held[i] * scale;
    }
}

__global__ void row_max(float *maxima, const float *x, int cols) {
    const float *row = x + (size_t)blockIdx.x * cols;
    float greatest = LOWEST;
    for (int col = threadIdx.x; col < cols; col += blockDim.x)
        greatest = fmaxf(greatest, row[col]);
    greatest = block_max(greatest);
    if (threadIdx.x == 0)
        maxima[blockIdx.x] = greatest;
}

__global__ void row_sum(float *sums, const float *x, const float *maxima, int cols) {
    const float *row = x + (size_t)blockIdx.x * cols;
    float greatest = maxima[blockIdx.x], sum = 0;
    for (int col = threadIdx.x; col < cols; col += blockDim.x)
        sum += __expf(row[col] - greatest);
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        sums[blockIdx.x] = sum;
}

__global__ void normalise(float *__restrict__ y, const float *__restrict__ x, const float *maxima,
                          const float *sums, int cols) {
    size_t row = (size_t)blockIdx.x * cols;
    float greatest = maxima[blockIdx.x], scale = 1 / sums[blockIdx.x];
    for (int col = threadIdx.x; col < cols; col += blockDim.x)
        y[row + col] = __expf(x[row + col] - greatest) * scale;
}

__global__ void softmax_naive(float *y, const float *x, int rows, int cols) {
    size_t row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= (size_t)rows)
        return;
    double sum = 0;
    for (int col = 0; col < cols; col++)
        sum += exp((double)x[row * cols + col]);
    for (int col = 0; col < cols; col++)
        y[row * cols + col] = exp((double)x[row * cols + col]) / sum;
}
