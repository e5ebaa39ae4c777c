// An int8 layer whose sums are scaled and rounded back to int8.
/* tunectl:
kernel: linear_i8
block: 128
grid: cdiv(ROWS * COLS, 128)
args:
  y: out i8[ROWS * COLS]
  x: in i8[ROWS * DEPTH] = randint(-127, 128)
  w: in i8[COLS * DEPTH] = randint(-127, 128)
  steps: in f32[COLS] = uniform(4000, 8000)
  rows: i32 = ROWS
  cols: i32 = COLS
  depth: i32 = DEPTH
*/
#include "common.h"

__global__ void linear_i8(i8 *y, const i8 *x, const i8 *w, const float *steps, int rows, int cols,
                          int depth) {
    EACH_OUTPUT(i, rows * cols) {
        const i8 *left = x + i / cols * depth, *right = w + i % cols * depth;
        SUM(int, sum, k, depth, left[k] * right[k]);
        float level = result(i, divide(sum, steps[i % cols]));
        level = TRUNCATE ? truncf(level) : TIES_AWAY ? roundf(level) : rintf(level);
        y[i] = (i8)fminf(fmaxf(level, -127), 127);
    }
}

__global__ void reference(i8 *y, const i8 *x, const i8 *w, const float *steps, int rows, int cols,
                          int depth) {
    EACH(i, rows * cols) {
        double sum = 0;
        for (int k = 0; k < depth; k++)
            sum += x[i / cols * depth + k] * w[i % cols * depth + k];
        y[i] = (i8)fmin(fmax(rint(sum / steps[i % cols]), -127.0), 127.0);
    }
}
