// Transposes a matrix of any element type through a tile in shared memory, so that both the reads
// and the writes are coalesced. The parameters are template arguments, so they are not macros,
// and each element type gets its own winner.

/* tunectl:
kernel: transpose<T, TILE, ROWS, PAD>
params:
  TILE: [32, 16, 64]
  ROWS: [8, 2, 4, 16]   # of threads; each moves TILE / ROWS elements
  PAD: [0, 1, 2]        # extra columns, against bank conflicts
require:
  - TILE * ROWS >= 64
shapes:
  - {M: 4096, N: 4096, T: [f32, f16]}
block: TILE, ROWS
grid: cdiv(N, TILE), cdiv(M, TILE)
args:
  to: out T[N, M]
  from: in T[M, N]
  m: i32 = M
  n: i32 = N
verify:
  kernel: transpose_naive<T>
  block: 32, 8
  grid: cdiv(N, 32), cdiv(M, 8)
  rtol: 0
  atol: 0
metrics:
  gb_per_s: 2 * sizeof(T) * M * N / time_ms / 1e6
*/

#include <cuda_fp16.h>

template <typename T, int TILE, int ROWS, int PAD>
__global__ void transpose(T *__restrict__ to, const T *__restrict__ from, int m, int n) {
    __shared__ T tile[TILE][TILE + PAD];
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x;
#pragma unroll
    for (int pass = 0; pass < TILE; pass += ROWS) {
        int y = pass + threadIdx.y;
        if (top + y < m && left + x < n)
            tile[y][x] = from[(size_t)(top + y) * n + left + x];
    }
    __syncthreads();
#pragma unroll
    for (int pass = 0; pass < TILE; pass += ROWS) {
        int y = pass + threadIdx.y;
        if (left + y < n && top + x < m)
            to[(size_t)(left + y) * m + top + x] = tile[x][y];
    }
}

template <typename T> __global__ void transpose_naive(T *to, const T *from, int m, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (y < m && x < n)
        to[(size_t)x * m + y] = from[(size_t)y * n + x];
}
