// A block takes the softmax of a row. The maximum and the sum pass through the same shared slots.
/* tunectl:
kernel: block_softmax
block: 256
grid: ROWS
args:
  y: out T[ROWS * COLS]
  x: in T[ROWS * COLS] = normal(0, 1)
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

__global__ void block_softmax(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    __shared__ volatile float parts[32];
    const int t = threadIdx.x, row = blockIdx.x;
    const ELEMENT *in = x + row * cols;
    float top = -INFINITY, sum = 0;
    for (int k = t; k < cols; k += 256)
        top = fmaxf(top, get(in[k]));
    top = warp_max(top);
    if (LANE == 0)
        parts[t / 32] = top;
    BARRIER(1);
    top = warp_max(LANE < 8 ? parts[LANE] : -INFINITY);
    BARRIER(2);
    ADD_TERMS(float, sum, k, 0, cols, t, 256, exponential(get(in[k]) - top));
    sum = warp_sum(sum);
    if (LANE == 0)
        parts[t / 32] = sum;
    BARRIER(3);
    sum = warp_sum(LANE < 8 || STALE_SHARED ? parts[LANE] : 0);
    for (int k = t; k < cols; k += 256)
        y[row * cols + k] = put(divide(exponential(get(in[k]) - top), sum));
}

__global__ void reference(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH(row, rows) {
        const ELEMENT *in = x + row * cols;
        double top = -INFINITY, sum = 0;
        for (int k = 0; k < cols; k++)
            top = fmax(top, exact(in[k]));
        for (int k = 0; k < cols; k++)
            sum += exp(exact(in[k]) - top);
        for (int k = 0; k < cols; k++)
            y[row * cols + k] = put(exp(exact(in[k]) - top) / sum);
    }
}
