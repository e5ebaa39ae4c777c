// C = A * B on the CPU, all row-major. A TM x TN tile of C stays in vector registers while BK
// steps of the sum run over it, so that a BK x TN panel of B stays in the cache for every tile.

/* tunectl:
kernel: matmul
params:
  TM: [1, 2, 4, 6]
  TN: [8, 16, 32]
  BK: [32, 128]
shapes:
  - {M: 192, N: 256, K: 256}
args:
  c: out f32[M * N]
  a: in f32[M * K]
  b: in f32[K * N]
  m: i32 = M
  n: i32 = N
  k: i32 = K
verify:
  kernel: matmul_naive
metrics:
  gflops: 2 * M * N * K / time_ms / 1e6
*/

#include <stddef.h>
#include <string.h>

typedef float floats __attribute__((vector_size(32), aligned(4), may_alias));
enum { LANES = sizeof(floats) / sizeof(float) };

static void add_tile(float *c, const float *a, const float *b, size_t n, size_t k, int steps) {
    floats sums[TM][TN / LANES] = {0};
    for (int step = 0; step < steps; step++) {
        const floats *from_b = (const floats *)(b + step * n);
#pragma GCC unroll 8
        for (int i = 0; i < TM; i++)
#pragma GCC unroll 8
            for (int j = 0; j < TN / LANES; j++)
                sums[i][j] += a[i * k + step] * from_b[j];
    }
    for (int i = 0; i < TM; i++)
        for (int j = 0; j < TN / LANES; j++)
            ((floats *)(c + i * n))[j] += sums[i][j];
}

// What is left of a tile at the bottom or the right of C.
static void add_edge(float *c, const float *a, const float *b, size_t n, size_t k, int steps,
                     int rows, int cols) {
    for (int i = 0; i < rows; i++)
        for (int step = 0; step < steps; step++)
            for (int j = 0; j < cols; j++)
                c[i * n + j] += a[i * k + step] * b[step * n + j];
}

static int smaller(int a, int b) {
    return a < b ? a : b;
}

void matmul(float *c, const float *a, const float *b, int m, int n, int k) {
    memset(c, 0, sizeof *c * m * n);
    for (int k0 = 0; k0 < k; k0 += BK) {
        for (int x = 0; x < n; x += TN) {
            for (int y = 0; y < m; y += TM) {
                float *tile = c + (size_t)y * n + x;
                const float *rows = a + (size_t)y * k + k0, *panel = b + (size_t)k0 * n + x;
                int steps = smaller(BK, k - k0);
                if (y + TM <= m && x + TN <= n)
                    add_tile(tile, rows, panel, n, k, steps);
                else
                    add_edge(tile, rows, panel, n, k, steps, smaller(TM, m - y),
                             smaller(TN, n - x));
            }
        }
    }
}

void matmul_naive(float *c, const float *a, const float *b, int m, int n, int k) {
    for (size_t y = 0; y < (size_t)m; y++) {
        for (size_t x = 0; x < (size_t)n; x++) {
            float sum = 0;
            for (size_t i = 0; i < (size_t)k; i++)
                sum += a[y * k + i] * b[i * n + x];
            c[y * n + x] = sum;
        }
    }
}
