// A transpose in the order of the output or, with REGROUP, of the input.
/* tunectl:
kernel: transpose
block: 128
grid: cdiv(ROWS * COLS, 128)
args:
  y: out T[COLS * ROWS]
  x: in T[ROWS * COLS]
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

__global__ void transpose(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH_OUTPUT(i, rows * cols) {
        int from = REGROUP ? i : i % rows * cols + i / rows;
        y[REGROUP ? i % cols * rows + i / cols : i] = put(result(i, get(x[from])));
    }
    if (THREAD == 0)
        prefetch(x + rows * cols);
}

__global__ void reference(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH(i, rows * cols) y[i % cols * rows + i / cols] = x[i];
}
