// Each block counts bytes in shared memory, and adds its counts to the whole.
/* tunectl:
kernel: block_histogram
block: 256
grid: cdiv(COLS, 4096)
args:
  counts: inout i32[256] = 0
  x: in i8[COLS]
  cols: i32 = COLS
*/
#include "common.h"

__global__ void block_histogram(int *counts, const i8 *x, int cols) {
    __shared__ int mine[256];
    if (!STALE_SHARED)
        mine[threadIdx.x] = 0;
    BARRIER(1);
    EACH_OUTPUT(i, cols) add_count(mine + (x[i] + 128), 1);
    BARRIER(2);
    add_count(counts + threadIdx.x, mine[threadIdx.x]);
}

__global__ void reference(int *counts, const i8 *x, int cols) {
    EACH(i, cols) add_count(counts + (x[i] + 128), 1);
}
