// The sum of each long row.
/* tunectl:
kernel: sum
block: 128
grid: cdiv(ROWS, 4)
args:
  y: out T[ROWS]
  x: in T[ROWS * COLS] = uniform(0, 1)
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

__global__ void sum(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH_ROW(row, rows) {
        ROW_SUM(all, k, cols, get(x[row * cols + k]));
        prefetch(x + (row + 1) * cols);
        if (LANE == 0)
            y[row] = put(result(row, all) + (UNCLEARED ? get(y[row]) : 0));
    }
}

__global__ void reference(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH(row, rows) {
        double sum = 0;
        for (int k = 0; k < cols; k++)
            sum += exact(x[row * cols + k]);
        y[row] = put(sum);
    }
}
