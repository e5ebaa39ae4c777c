// Quantises each row to int8 by its largest magnitude, which it also gives as a scale.
/* tunectl:
kernel: quantise
block: 128
grid: cdiv(ROWS, 4)
args:
  q: out i8[ROWS * COLS]
  scales: out f32[ROWS]
  x: in T[ROWS * COLS] = normal(0, 1)
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

__global__ void quantise(i8 *q, float *scales, const ELEMENT *x, int rows, int cols) {
    EACH_ROW(row, rows) {
        const ELEMENT *in = x + row * cols;
        float top = 1e-6;
        for (int k = DROP_HEAD + LANE; k < terms_end(cols); k += LANES)
            top = fmaxf(top, WRONG_SIGN ? get(in[k]) : fabsf(get(in[k])));
        top = warp_max(top);
        float scale = top / 127, used = result(row * LANES + LANE, scale);
        if (LANE == 0)
            scales[row] = scale;
        EACH_COLUMN(k, cols) {
            float level = REGROUP ? get(in[k]) * (127 / top) : divide(get(in[k]), used);
            level = TRUNCATE ? truncf(level) : TIES_AWAY ? roundf(level) : rintf(level);
            q[row * cols + k] = (i8)fminf(fmaxf(level, -127), 127);
        }
    }
}

__global__ void reference(i8 *q, float *scales, const ELEMENT *x, int rows, int cols) {
    EACH(row, rows) {
        double top = 1e-6;
        for (int k = 0; k < cols; k++)
            top = fmax(top, fabs(exact(x[row * cols + k])));
        scales[row] = top / 127;
        for (int k = 0; k < cols; k++)
            q[row * cols + k] = (i8)rint(exact(x[row * cols + k]) * 127 / top);
    }
}
