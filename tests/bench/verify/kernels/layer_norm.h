// Layer norm. ONE_PASS takes the variance from the mean square; ZERO_PAD centres the padding too.
/* tunectl:
kernel: layer_norm
block: 128
grid: cdiv(ROWS, 4)
args:
  y: out T[ROWS * COLS]
  x: in T[ROWS * COLS] = normal(0.5, 1)
  w: in T[COLS] = uniform(0.5, 1.5)
  bias: in T[COLS] = normal(0, 0.1)
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

HELPER float square(float x) {
    return x * x;
}

__global__ void layer_norm(ELEMENT *y, const ELEMENT *x, const ELEMENT *w, const ELEMENT *bias,
                           int rows, int cols) {
    EACH_ROW(row, rows) {
        const ELEMENT *in = x + row * cols;
        ROW_SUM(sum, k, cols, ZERO_PAD && k >= cols ? 0 : get(in[k]));
        float mean = divide(sum, cols), centre = ONE_PASS ? 0 : mean;
        ROW_SUM(squares, k, cols, square((ZERO_PAD && k >= cols ? 0 : get(in[k])) - centre));
        float variance = fmaxf(divide(squares, cols) - (ONE_PASS ? mean * mean : 0), 0);
        float scale = result(row * LANES + LANE, 1 / sqrtf(variance + (float)1e-5));
        EACH_COLUMN(k, cols) {
            float shift = WRONG_SIGN ? -get(bias[k]) : get(bias[k]);
            y[row * cols + k] = put(narrow((get(in[k]) - mean) * scale) * get(w[k]) + shift);
        }
    }
}

__global__ void reference(ELEMENT *y, const ELEMENT *x, const ELEMENT *w, const ELEMENT *bias,
                          int rows, int cols) {
    EACH(row, rows) {
        const ELEMENT *in = x + row * cols;
        double sum = 0, squares = 0;
        for (int k = 0; k < cols; k++)
            sum += exact(in[k]);
        double mean = sum / cols;
        for (int k = 0; k < cols; k++)
            squares += (exact(in[k]) - mean) * (exact(in[k]) - mean);
        double scale = 1 / sqrt(squares / cols + 1e-5);
        for (int k = 0; k < cols; k++)
            y[row * cols + k] = put((exact(in[k]) - mean) * scale * exact(w[k]) + exact(bias[k]));
    }
}
