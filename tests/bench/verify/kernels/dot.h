// One dot product, given in f32.
/* tunectl:
kernel: dot
block: 128
grid: 1
args:
  y: out f32[1]
  a: in T[COLS]
  b: in T[COLS]
  cols: i32 = COLS
*/
#include "common.h"

__global__ void dot(float *y, const ELEMENT *a, const ELEMENT *b, int cols) {
    EACH_ROW(row, 1) {
        ROW_SUM(sum, k, cols, get(a[k]) * get(b[k]));
        if (LANE == 0)
            *y = result(0, sum) + (UNCLEARED ? *y : 0);
    }
}

__global__ void reference(float *y, const ELEMENT *a, const ELEMENT *b, int cols) {
    EACH(row, 1) {
        double sum = 0;
        for (int k = 0; k < cols; k++)
            sum += exact(a[k]) * exact(b[k]);
        *y = sum;
    }
}
