// The log of the sum of the exponentials of each row. ONE_PASS keeps a running maximum.
/* tunectl:
kernel: log_sum_exp
block: 128
grid: cdiv(ROWS, 4)
args:
  y: out T[ROWS]
  x: in T[ROWS * COLS] = normal(0, 2)
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

__global__ void log_sum_exp(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH_ROW(row, rows) {
        const ELEMENT *in = x + row * cols;
#if ONE_PASS
        float mine = -INFINITY, running = 0;
        for (int k = LANE; k < cols; k += LANES) {
            float value = get(in[k]), higher = fmaxf(mine, value);
            running = running * (NO_RESCALE ? 1 : exponential(mine - higher)) +
                      exponential(value - higher);
            mine = higher;
        }
        float top = warp_max(mine), sum = warp_sum(running * exponential(mine - top));
#else
        float top = row_max(in, cols);
        ROW_SUM(sum, k, cols, narrow(exponential(get(in[k]) - top)));
#endif
        if (LANE == 0)
            y[row] = put(result(row, logf(sum) + (WRONG_SIGN ? -top : top)));
    }
}

__global__ void reference(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH(row, rows) {
        const ELEMENT *in = x + row * cols;
        double top = -INFINITY, sum = 0;
        for (int k = 0; k < cols; k++)
            top = fmax(top, exact(in[k]));
        for (int k = 0; k < cols; k++)
            sum += exp(exact(in[k]) - top);
        y[row] = put(log(sum) + top);
    }
}
