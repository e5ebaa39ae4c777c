// A long filter over a signal with zeros outside. NO_EDGE is the end left unmasked.
/* tunectl:
kernel: convolution
block: 128
grid: cdiv(COLS, 128)
args:
  y: out T[COLS]
  x: in T[COLS]
  taps: in T[DEPTH] = normal(0, 0.1)
  cols: i32 = COLS
  depth: i32 = DEPTH
*/
#include "common.h"

HELPER float sample(const ELEMENT *x, int i, int n) {
    return (i >= 0 || NO_EDGE == 1) && (i < n || NO_EDGE == 2) ? get(x[i]) : 0;
}

__global__ void convolution(ELEMENT *y, const ELEMENT *x, const ELEMENT *taps, int cols,
                            int depth) {
    EACH_OUTPUT(i, cols) {
        SUM(total, sum, k, depth, narrow(get(taps[k]) * sample(x, i + depth / 2 - k, cols)));
        y[i] = put(result(i, sum));
    }
}

__global__ void reference(ELEMENT *y, const ELEMENT *x, const ELEMENT *taps, int cols, int depth) {
    EACH(i, cols) {
        double sum = 0;
        for (int k = 0; k < depth; k++) {
            int from = i + depth / 2 - k;
            if (from >= 0 && from < cols)
                sum += exact(taps[k]) * exact(x[from]);
        }
        y[i] = put(sum);
    }
}
