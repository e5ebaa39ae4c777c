// C = A B of int8, exact in int32. WRONG_SIGN reads A as unsigned.
/* tunectl:
kernel: gemm_i8
block: 128
grid: cdiv(ROWS * COLS, 128)
args:
  c: out i32[ROWS * COLS]
  a: in i8[ROWS * DEPTH]
  b: in i8[COLS * DEPTH]
  rows: i32 = ROWS
  cols: i32 = COLS
  depth: i32 = DEPTH
*/
#include "common.h"

__global__ void gemm_i8(int *c, const i8 *a, const i8 *b, int rows, int cols, int depth) {
    EACH_OUTPUT(i, rows * cols) {
        const i8 *left = a + i / cols * depth, *right = b + i % cols * depth;
        SUM(int, sum, k, depth, (WRONG_SIGN ? (unsigned char)left[k] : left[k]) * right[k]);
        c[i] = (REMEMBER ? (int)result(i, sum) : sum) + (UNCLEARED ? c[i] : 0);
    }
}

__global__ void reference(int *c, const i8 *a, const i8 *b, int rows, int cols, int depth) {
    EACH(i, rows * cols) {
        int sum = 0;
        for (int k = 0; k < depth; k++)
            sum += a[i / cols * depth + k] * b[i % cols * depth + k];
        c[i] = sum;
    }
}
