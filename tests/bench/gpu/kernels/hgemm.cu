/* A tensor-core kernel with heavy headers: C = A * B^T on 2048^3, half in and float out. */
#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

constexpr int SIZE = 2048, THREADS = 32 * WARPS_M * WARPS_N, STRIDE = BK + PAD;

template <int ROWS> __device__ void load_tile(half *tile, const half *from) {
#pragma unroll
    for (int first = 0; first < ROWS * BK / 8; first += THREADS) {
        int i = first + (threadIdx.z * WARPS_N + threadIdx.y) * 32 + threadIdx.x;
        int row = i / (BK / 8), column = i % (BK / 8) * 8;
        if (row < ROWS)
            *(int4 *)&tile[row * STRIDE + column] = *(const int4 *)&from[row * SIZE + column];
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    hgemm(float *c, const half *a, const half *b) {
    constexpr int BM = 16 * WM * WARPS_M, BN = 16 * WN * WARPS_N;
    __shared__ __align__(32) half a_tile[BM * STRIDE];
    __shared__ __align__(32) half b_tile[BN * STRIDE];
    int row = threadIdx.z * WM * 16, column = threadIdx.y * WN * 16;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[WM][WN];
#pragma unroll
    for (int i = 0; i < WM * WN; i++)
        wmma::fill_fragment(sums[i / WN][i % WN], 0.0f);

    for (int k0 = 0; k0 < SIZE; k0 += BK) {
        load_tile<BM>(a_tile, a + blockIdx.y * BM * SIZE + k0);
        load_tile<BN>(b_tile, b + blockIdx.x * BN * SIZE + k0);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < BK; k += 16) {
            wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> right[WN];
#pragma unroll
            for (int j = 0; j < WN; j++)
                wmma::load_matrix_sync(right[j], &b_tile[(column + 16 * j) * STRIDE + k], STRIDE);
#pragma unroll
            for (int i = 0; i < WM; i++) {
                wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
                wmma::load_matrix_sync(left, &a_tile[(row + 16 * i) * STRIDE + k], STRIDE);
#pragma unroll
                for (int j = 0; j < WN; j++)
                    wmma::mma_sync(sums[i][j], left, right[j], sums[i][j]);
            }
        }
        __syncthreads();
    }
    c += (blockIdx.y * BM + row) * SIZE + blockIdx.x * BN + column;
#pragma unroll
    for (int i = 0; i < WM * WN; i++)
        wmma::store_matrix_sync(c + i / WN * 16 * SIZE + i % WN * 16, sums[i / WN][i % WN], SIZE,
                                wmma::mem_row_major);
}
