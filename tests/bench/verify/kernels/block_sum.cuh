// A block sums a row by a tree in shared memory. Barrier 3 orders the steps within the last warp.
/* tunectl:
kernel: block_sum
block: 256
grid: ROWS
args:
  y: out T[ROWS]
  x: in T[ROWS * COLS] = uniform(0, 1)
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

__global__ void block_sum(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    __shared__ volatile float parts[256];
    const int t = threadIdx.x, row = blockIdx.x;
    float mine = 0;
    ADD_TERMS(float, mine, k, 0, cols, t, 256, get(x[row * cols + k]));
    parts[t] = mine + (STALE_SHARED ? parts[t] : 0);
    BARRIER(1);
    for (int step = 128; step >= 32; step /= 2) {
        if (t < step)
            parts[t] = parts[t] + parts[t + step];
        BARRIER(2);
    }
    for (int step = 16; step; step /= 2) {
        if (t < step)
            parts[t] = parts[t] + parts[t + step];
        BARRIER(3);
    }
    if (t == 0)
        y[row] = put(parts[0]);
}

__global__ void reference(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH(row, rows) {
        double sum = 0;
        for (int k = 0; k < cols; k++)
            sum += exact(x[row * cols + k]);
        y[row] = put(sum);
    }
}
