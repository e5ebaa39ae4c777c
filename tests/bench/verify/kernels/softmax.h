// The softmax of each row. ZERO_PAD counts the rest of the last tile as zeros, not as -inf.
/* tunectl:
kernel: softmax
block: 128
grid: cdiv(ROWS, 4)
args:
  y: out T[ROWS * COLS]
  x: in T[ROWS * COLS] = normal(0, 1)
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

__global__ void softmax(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH_ROW(row, rows) {
        const ELEMENT *in = x + row * cols;
        float top = row_max(in, cols);
        ROW_SUM(sum, k, cols, narrow(exponential((ZERO_PAD && k >= cols ? 0 : get(in[k])) - top)));
        float normaliser = result(row * LANES + LANE, sum);
        EACH_COLUMN(k, cols)
        y[row * cols + k] = put(divide(narrow(exponential(get(in[k]) - top)), normaliser));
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
        for (int k = 0; k < cols; k++)
            y[row * cols + k] = put(exp(exact(in[k]) - top) / sum);
    }
}
