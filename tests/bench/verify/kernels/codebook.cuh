// Decodes bytes through a table in shared memory. STALE_SHARED 1 loads only part of it, and 2
// does not load it where a mark says that an earlier block did.
/* tunectl:
kernel: codebook
block: 256
grid: cdiv(COLS, 1024)
args:
  y: out T[COLS]
  codes: in i8[COLS] = randint(-128, 128)
  book: in T[256]
  cols: i32 = COLS
*/
#include "common.h"

__global__ void codebook(ELEMENT *y, const i8 *codes, const ELEMENT *book, int cols) {
    __shared__ volatile float table[256];
    __shared__ volatile unsigned mark;
    bool load = STALE_SHARED != 1 || threadIdx.x < 256 - DROP_TAIL;
    if (STALE_SHARED == 2) {
        load = mark != 0x600dc0deu;
        __syncthreads();
        if (threadIdx.x == 0)
            mark = 0x600dc0deu;
    }
    if (load)
        table[threadIdx.x] = get(book[threadIdx.x]);
    BARRIER(1);
    EACH_OUTPUT(i, cols) y[i] = put(table[codes[i] + 128]);
}

__global__ void reference(ELEMENT *y, const i8 *codes, const ELEMENT *book, int cols) {
    EACH(i, cols) y[i] = book[codes[i] + 128];
}
