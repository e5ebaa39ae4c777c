// Counts bytes into 256 bins. With CHUNK, a thread takes a piece and adds each run at once.
/* tunectl:
kernel: histogram
block: 128
grid: cdiv(COLS, 128)
args:
  counts: inout i32[256] = 0
  x: in i8[COLS]
  cols: i32 = COLS
*/
#include "common.h"

__global__ void histogram(int *counts, const i8 *x, int cols) {
    const int piece = CHUNK ? CHUNK : 1, end = terms_end(cols), pieces = (end + piece - 1) / piece;
    EACH(item, pieces) {
        int from = (BACKWARD ? pieces - 1 - item : item) * piece, to = least(from + piece, end),
            run = 0;
        for (int i = from < DROP_HEAD ? DROP_HEAD : from; i < to; i++) {
            run++;
            if (i + 1 < to && x[i + 1] == x[i])
                continue;
            int value = (int)result(i, WRONG_SIGN && x[i] < 0 ? -(x[i] + 1) : x[i]);
            add_count(counts + ((value + 128) & 255), run);
            run = 0;
        }
    }
}

__global__ void reference(int *counts, const i8 *x, int cols) {
    EACH(i, cols) add_count(counts + (x[i] + 128), 1);
}
