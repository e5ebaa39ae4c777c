// C += A B, where each slice of a long K adds its part to C, in the type of C.
/* tunectl:
kernel: split_k
block: 128
grid: cdiv(ROWS * COLS, 16)
args:
  c: inout T[ROWS * COLS]
  a: in T[ROWS * DEPTH]
  b: in T[DEPTH * COLS]
  rows: i32 = ROWS
  cols: i32 = COLS
  depth: i32 = DEPTH
*/
#include "common.h"

__global__ void split_k(ELEMENT *c, const ELEMENT *a, const ELEMENT *b, int rows, int cols,
                        int depth) {
    const int slices = SLICES ? SLICES : 4, end = terms_end(depth);
    const int length = EVEN_SLICES ? end / slices : (end + slices - 1) / slices;
    EACH(item, rows * cols * slices) {
        int i = item % (rows * cols), slice = item / (rows * cols);
        int from = slice ? slice * length : DROP_HEAD, to = least((slice + 1) * length, end);
        const ELEMENT *left = a + i / cols * depth, *right = b + i % cols;
        total sum = 0;
        ADD_TERMS(total, sum, k, from, to, 0, 1, get(left[k]) * get(right[k * cols]));
        add_element(c + i, narrow(result(item, WRONG_SIGN && slice == 1 ? -sum : sum)));
    }
}

__global__ void reference(ELEMENT *c, const ELEMENT *a, const ELEMENT *b, int rows, int cols,
                          int depth) {
    EACH(i, rows * cols) {
        double sum = exact(c[i]);
        for (int k = 0; k < depth; k++)
            sum += exact(a[i / cols * depth + k]) * exact(b[k * cols + i % cols]);
        c[i] = put(sum);
    }
}
