// A matrix times a vector. HALF_MASK pads the vector with zeros, and still loads the matrix.
/* tunectl:
kernel: matvec
block: 128
grid: cdiv(ROWS, 4)
args:
  y: out T[ROWS]
  w: in T[ROWS * COLS] = normal(0, 0.02)
  x: in T[COLS] = normal(0, 1)
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

__global__ void matvec(ELEMENT *y, const ELEMENT *w, const ELEMENT *x, int rows, int cols) {
    EACH_ROW(row, rows) {
        ROW_SUM(sum, k, cols,
                narrow(get(w[row * cols + k]) * (HALF_MASK && k >= cols ? 0 : get(x[k]))));
        if (LANE == 0)
            y[row] = put(result(row, sum));
    }
}

__global__ void reference(ELEMENT *y, const ELEMENT *w, const ELEMENT *x, int rows, int cols) {
    EACH(row, rows) {
        double sum = 0;
        for (int k = 0; k < cols; k++)
            sum += exact(w[row * cols + k]) * exact(x[k]);
        y[row] = put(sum);
    }
}
