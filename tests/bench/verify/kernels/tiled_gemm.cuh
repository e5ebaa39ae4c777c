// C = A B through shared tiles. STALE_SHARED leaves the end of the last tiles as it was.
/* tunectl:
kernel: tiled_gemm
block: 256
grid: cdiv(ROWS, 16) * cdiv(COLS, 16)
args:
  c: out T[ROWS * COLS]
  a: in T[ROWS * DEPTH]
  b: in T[DEPTH * COLS]
  rows: i32 = ROWS
  cols: i32 = COLS
  depth: i32 = DEPTH
*/
#include "common.h"

__global__ void tiled_gemm(ELEMENT *c, const ELEMENT *a, const ELEMENT *b, int rows, int cols,
                           int depth) {
    __shared__ float left[16][16], right[16][16];
    const int across = (cols + 15) / 16, i = threadIdx.x / 16, j = threadIdx.x % 16;
    const int row = blockIdx.x / across * 16 + i, col = blockIdx.x % across * 16 + j;
    float sum = 0;
    for (int base = 0; base < depth; base += 16) {
        if (!STALE_SHARED || base + j < depth)
            left[i][j] =
                row < rows && (HALF_MASK || base + j < depth) ? get(a[row * depth + base + j]) : 0;
        if (!STALE_SHARED || base + i < depth)
            right[i][j] = col < cols && base + i < depth ? get(b[(base + i) * cols + col]) : 0;
        BARRIER(1);
        float part = REGROUP ? 0 : sum;
        for (int k = 0; k < 16; k++)
            part += left[i][k] * right[k][j];
        sum = REGROUP ? sum + part : part;
        BARRIER(2);
    }
    if (row < rows && (col < cols || NO_EDGE))
        c[row * cols + col] = put(sum);
}

__global__ void reference(ELEMENT *c, const ELEMENT *a, const ELEMENT *b, int rows, int cols,
                          int depth) {
    EACH(i, rows * cols) {
        double sum = 0;
        for (int k = 0; k < depth; k++)
            sum += exact(a[i / cols * depth + k]) * exact(b[k * cols + i % cols]);
        c[i] = put(sum);
    }
}
