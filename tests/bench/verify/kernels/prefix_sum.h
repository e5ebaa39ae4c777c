// The running sum of each row. With CHUNK, each piece is summed alone and added to a carry.
/* tunectl:
kernel: prefix_sum
block: 128
grid: cdiv(ROWS, 128)
args:
  y: out T[ROWS * COLS]
  x: in T[ROWS * COLS] = uniform(0, 1)
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

__global__ void prefix_sum(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH(row, rows) {
        total carry = 0, sum = 0;
        for (int k = 0; k < outputs_end(cols); k++) {
            if (CHUNK && k == floored(k, CHUNK)) {
                carry += sum;
                sum = 0;
            }
            if (k >= DROP_HEAD && k < terms_end(cols))
                sum += FLIP_TAIL && k >= cols - FLIP_TAIL ? -get(x[row * cols + k])
                                                          : get(x[row * cols + k]);
            y[row * cols + k] = put(result(row * cols + k, narrow(carry) + sum));
        }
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
