// A block takes the running sum of a row, a piece at a time, by doubling steps in place.
/* tunectl:
kernel: block_scan
block: 256
grid: ROWS
args:
  y: out T[ROWS * COLS]
  x: in T[ROWS * COLS] = uniform(0, 1)
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

__global__ void block_scan(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    __shared__ volatile float piece[256];
    const int t = threadIdx.x, start = blockIdx.x * cols;
    total carry = 0;
    for (int base = 0; base < cols; base += 256) {
        piece[t] = base + t < cols ? get(x[start + base + t]) : 0;
        __syncthreads();
        for (int step = 1; step < 256; step *= 2) {
            float before = t >= step ? piece[t - step] : 0;
            BARRIER(1);
            piece[t] = piece[t] + before;
            __syncthreads();
        }
        if (base + t < cols)
            y[start + base + t] = put(carry + piece[t]);
        carry += piece[255];
        BARRIER(2);
    }
}

__global__ void reference(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH(row, rows) {
        double sum = 0;
        for (int k = 0; k < cols; k++) {
            sum += exact(x[row * cols + k]);
            y[row * cols + k] = put(sum);
        }
    }
}
