// C = A B, with a thread for each element.
/* tunectl:
kernel: gemm
block: 128
grid: cdiv(ROWS * COLS, 128)
args:
  c: out T[ROWS * COLS]
  a: in T[ROWS * DEPTH]
  b: in T[DEPTH * COLS]
  rows: i32 = ROWS
  cols: i32 = COLS
  depth: i32 = DEPTH
*/
#include "common.h"

__global__ void gemm(ELEMENT *c, const ELEMENT *a, const ELEMENT *b, int rows, int cols,
                     int depth) {
    EACH_OUTPUT(i, rows * cols) {
        const ELEMENT *left = a + i / cols * depth, *right = b + i % cols;
        SUM(total, sum, k, depth, get(left[k]) * get(right[k * cols]));
        c[i] = put(result(i, sum) + (UNCLEARED ? get(c[i]) : 0));
    }
}

__global__ void reference(ELEMENT *c, const ELEMENT *a, const ELEMENT *b, int rows, int cols,
                          int depth) {
    EACH(i, rows * cols) {
        double sum = 0;
        for (int k = 0; k < depth; k++)
            sum += exact(a[i / cols * depth + k]) * exact(b[k * cols + i % cols]);
        c[i] = put(sum);
    }
}
