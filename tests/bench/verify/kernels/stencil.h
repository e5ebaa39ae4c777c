// A step of diffusion on five points, with zeros outside. NO_EDGE is the side left unmasked.
/* tunectl:
kernel: stencil
block: 128
grid: cdiv(ROWS * COLS, 128)
args:
  y: out T[ROWS * COLS]
  x: in T[ROWS * COLS]
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

__global__ void stencil(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH_OUTPUT(i, rows * cols) {
        int row = i / cols, col = i % cols;
        float west = col > 0 || (NO_EDGE == 1 && i) ? get(x[i - 1]) : 0;
        float east = col < cols - 1 ? get(x[i + 1]) : 0;
        float north = row > 0 ? get(x[i - cols]) : 0;
        float south = row < rows - 1 || NO_EDGE == 2 ? get(x[i + cols]) : 0;
        float here = get(x[i]),
              around = narrow(west + east) + narrow(north + (WRONG_SIGN ? -south : south));
        y[i] = put(result(i, REGROUP ? here + (float)0.1 * (around - 4 * here)
                                     : (float)0.6 * here + (float)0.1 * around));
    }
}

__global__ void reference(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH(i, rows * cols) {
        int row = i / cols, col = i % cols;
        double around = (col > 0 ? exact(x[i - 1]) : 0) + (col < cols - 1 ? exact(x[i + 1]) : 0) +
                        (row > 0 ? exact(x[i - cols]) : 0) +
                        (row < rows - 1 ? exact(x[i + cols]) : 0);
        y[i] = put(0.6 * exact(x[i]) + 0.1 * around);
    }
}
