// A transpose in which each block passes several tiles through shared memory.
/* tunectl:
kernel: tiled_transpose
block: 256
grid: cdiv(cdiv(ROWS, 32) * cdiv(COLS, 32), 4)
args:
  y: out T[COLS * ROWS]
  x: in T[ROWS * COLS]
  rows: i32 = ROWS
  cols: i32 = COLS
*/
#include "common.h"

__global__ void tiled_transpose(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    __shared__ float tile[32][33];
    const int across = (cols + 31) / 32, tiles = across * ((rows + 31) / 32), j = threadIdx.x % 32;
    for (int next = blockIdx.x; next < tiles; next += gridDim.x) {
        int number = BACKWARD ? tiles - 1 - next : next;
        int top = number / across * 32, side = number % across * 32;
        for (int i = threadIdx.x / 32; i < 32; i += 8)
            if (top + i < rows && (side + j < cols || HALF_MASK))
                tile[i][j] = get(x[(top + i) * cols + side + j]);
        BARRIER(1);
        for (int i = threadIdx.x / 32; i < 32; i += 8)
            if (side + i < cols && top + j < rows)
                y[(side + i) * rows + top + j] = put(tile[j][i]);
        BARRIER(2);
    }
}

__global__ void reference(ELEMENT *y, const ELEMENT *x, int rows, int cols) {
    EACH(i, rows * cols) y[i % cols * rows + i / cols] = x[i];
}
