// RMS norm with weights. PADDED_MEAN divides by the length of the padded row.
/* tunectl:
kernel: rms_norm
block: 128
grid: cdiv(ROWS, 4)
args:
  y: out T[ROWS * COLS]
  x: in T[ROWS * COLS] = normal(0, 1)
  w: in T[COLS] = uniform(0.5, 1.5)
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

__global__ void rms_norm(ELEMENT *y, const ELEMENT *x, const ELEMENT *w, int rows, int cols) {
    EACH_ROW(row, rows) {
        const ELEMENT *in = x + row * cols;
        ROW_SUM(squares, k, cols, get(in[k]) * get(in[k]));
        float root = sqrtf(divide(squares, padded(cols, PADDED_MEAN)) + (float)1e-5);
        float scale = result(row * LANES + LANE, 1 / root);
        if (NARROW_SCALE)
            scale = get(put(scale));
        EACH_COLUMN(k, cols) y[row * cols + k] = put(narrow(get(in[k]) * scale) * get(w[k]));
    }
}

__global__ void reference(ELEMENT *y, const ELEMENT *x, const ELEMENT *w, int rows, int cols) {
    EACH(row, rows) {
        const ELEMENT *in = x + row * cols;
        double squares = 0;
        for (int k = 0; k < cols; k++)
            squares += exact(in[k]) * exact(in[k]);
        double scale = 1 / sqrt(squares / cols + 1e-5);
        for (int k = 0; k < cols; k++)
            y[row * cols + k] = put(exact(in[k]) * scale * exact(w[k]));
    }
}
