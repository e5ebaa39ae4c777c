// C = A * B^T on tensor cores: half-precision inputs with K contiguous, single-precision sums.
// The tensor memory accelerator (TMA) keeps a ring of STAGES slices filled, with zeros past the
// edges, and each warp multiplies a WM x WN part of the block's tile. Needs sm_90 or later.

/* tunectl:
kernel: tma_gemm
params:
  BM: [64, 128, 256]
  BN: [64, 128, 256]
  WM: [32, 64]
  WN: [32, 64]
  STAGES: [2, 3, 4]
defines:
  BK: 64   # 128 bytes, the width of the swizzle
let:
  threads: 32 * (BM // WM) * (BN // WN)
  shared_bytes: STAGES * ((BM + BN) * BK * 2 + 8) + 1024
require:
  - device.arch >= 90
  - K % 8 == 0 and N % 2 == 0
  - 128 <= threads <= 512
  - BM * BN <= 128 * 256   # the sums must fit in registers
  - shared_bytes <= device.max_shared
shapes:
  - {M: 4096, N: 4096, K: 4096}
block: threads
grid: cdiv(N, BN), cdiv(M, BM)
shared: shared_bytes
args:
  c: out f32[M, N]
  a: in f16[M, K]
  b: in f16[N, K]
  a_map: tensormap(a, dims = (K, M), box = (BK, BM), swizzle = 128, l2_promotion = 128)
  b_map: tensormap(b, dims = (K, N), box = (BK, BN), swizzle = 128, l2_promotion = 128)
steps:   # the kernel sees a and b only through their maps
  - args: [c, a_map, b_map, M, N, K]
verify:
  kernel: gemm_naive
  block: 8, 32
  grid: cdiv(N, 8), cdiv(M, 32)
  args: [c, a, b, M, N, K]
  rtol: 1e-3   # tensor cores truncate as they add
  atol: 1e-2
metrics:
  tflops: 2 * M * N * K / time_ms / 1e9
*/

#include <cuda_fp16.h>

// CUtensorMap, without the driver's header.
struct alignas(64) TensorMap {
    unsigned long long opaque[16];
};

constexpr int THREADS = 32 * (BM / WM) * (BN / WN);
constexpr int ROW_BYTES = BK * 2, STAGE_BYTES = (BM + BN) * ROW_BYTES;

// These take addresses within shared memory.

__device__ __forceinline__ void barrier_init(unsigned barrier) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); // so that the TMA sees it
}

__device__ __forceinline__ void barrier_expect(unsigned barrier, unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

__device__ __forceinline__ void barrier_wait(unsigned barrier, unsigned parity) {
    for (unsigned done = 0; !done;)
        asm volatile("{ .reg .pred p;"
                     "  mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                     "  selp.u32 %0, 1, 0, p; }"
                     : "=r"(done)
                     : "r"(barrier), "r"(parity)
                     : "memory");
}

__device__ __forceinline__ void copy_box(unsigned to, const TensorMap &map, int col, int row,
                                         unsigned barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
                 "l"(&map), "r"(col), "r"(row), "r"(barrier)
                 : "memory");
}

// Loads four 8 x 8 matrices, each lane naming one row of 16 bytes. The swizzle stores chunk c of
// row r in the place of chunk c ^ r % 8, so that eight rows lie in different banks.
__device__ __forceinline__ void load_fragment(unsigned (&into)[4], unsigned slice, int row,
                                              int chunk) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(into[0]), "=r"(into[1]), "=r"(into[2]), "=r"(into[3])
                 : "r"(slice + row * ROW_BYTES + (chunk ^ (row & 7)) * 16)
                 : "memory");
}

__device__ __forceinline__ void multiply_add(float (&sums)[4], const unsigned (&a)[4], unsigned b0,
                                             unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Adds one stage to the part of the tile that starts at (top, left).
__device__ __forceinline__ void multiply_stage(float (&sums)[WM / 16][WN / 8][4], unsigned stage,
                                               int top, int left, int lane) {
#pragma unroll
    for (int chunk = 0; chunk < BK / 8; chunk += 2) {
        unsigned a[WM / 16][4], b[4];
#pragma unroll
        for (int i = 0; i < WM / 16; i++)
            load_fragment(a[i], stage, top + i * 16 + lane % 16, chunk + lane / 16);
#pragma unroll
        for (int j = 0; j < WN / 8; j += 2) {
            load_fragment(b, stage + BM * ROW_BYTES, left + (j + lane / 16) * 8 + lane % 8,
                          chunk + lane / 8 % 2);
#pragma unroll
            for (int i = 0; i < WM / 16; i++) {
                multiply_add(sums[i][j], a[i], b[0], b[1]);
                multiply_add(sums[i][j + 1], a[i], b[2], b[3]);
            }
        }
    }
}

__global__ void __launch_bounds__(THREADS)
    tma_gemm(float *c, const __grid_constant__ TensorMap a_map,
             const __grid_constant__ TensorMap b_map, int m, int n, int k) {
    extern __shared__ unsigned char shared_memory[];
    // The swizzle's pattern starts at multiples of 1024 bytes.
    unsigned ring = ((unsigned)__cvta_generic_to_shared(shared_memory) + 1023) & ~1023u;
    unsigned barriers = ring + STAGES * STAGE_BYTES;
    int steps = (k + BK - 1) / BK;

    auto request = [&](int step) {
        unsigned stage = ring + step % STAGES * STAGE_BYTES, barrier = barriers + step % STAGES * 8;
        barrier_expect(barrier, STAGE_BYTES);
        copy_box(stage, a_map, step * BK, blockIdx.y * BM, barrier);
        copy_box(stage + BM * ROW_BYTES, b_map, step * BK, blockIdx.x * BN, barrier);
    };
    if (threadIdx.x == 0) {
        for (int step = 0; step < STAGES && step < steps; step++) {
            barrier_init(barriers + step * 8);
            request(step);
        }
    }
    __syncthreads();

    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    int top = warp / (BN / WN) * WM, left = warp % (BN / WN) * WN;
    float sums[WM / 16][WN / 8][4] = {};
    for (int step = 0; step < steps; step++) {
        barrier_wait(barriers + step % STAGES * 8, step / STAGES % 2);
        __syncwarp(); // lanes may leave the wait apart, and ldmatrix needs them together
        multiply_stage(sums, ring + step % STAGES * STAGE_BYTES, top, left, lane);
        __syncthreads();
        if (threadIdx.x == 0 && step + STAGES < steps)
            request(step + STAGES);
    }

    // Of each 16 x 8 piece, a lane holds two neighbours in one row and two more eight rows down.
#pragma unroll
    for (int i = 0; i < WM / 8; i++) {
        int y = blockIdx.y * BM + top + i * 8 + lane / 4;
#pragma unroll
        for (int j = 0; j < WN / 8; j++) {
            int x = blockIdx.x * BN + left + j * 8 + lane % 4 * 2;
            const float *pair = &sums[i / 2][j][i % 2 * 2];
            if (y < m && x < n)
                *reinterpret_cast<float2 *>(c + (size_t)y * n + x) = make_float2(pair[0], pair[1]);
        }
    }
}

__global__ void gemm_naive(float *c, const __half *a, const __half *b, int m, int n, int k) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (y >= m || x >= n)
        return;
    float sum = 0;
    for (int i = 0; i < k; i++)
        sum += __half2float(a[(size_t)y * k + i]) * __half2float(b[(size_t)x * k + i]);
    c[(size_t)y * n + x] = sum;
}
