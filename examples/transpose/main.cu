// An application that uses tuned kernels: it asks the exported header what to launch on this GPU,
// checks the result, and times it as tunectl does. The Makefile beside it has the steps.
#include "../../kernels/transpose.cu"
#include "transpose_tuned.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

// Taking each kernel's address instantiates it. A launch's `kernel` is an index into this table.
#define ADDRESS(index, ...) (const void *)__VA_ARGS__,
static const void *const kernels[] = {TRANSPOSE_TUNED_KERNELS(ADDRESS)};

static void check(cudaError_t status) {
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "transpose: %s\n", cudaGetErrorString(status));
    exit(1);
}

static void launch(const tunectl_launch &step, void **args) {
    dim3 grid(step.grid[0], step.grid[1], step.grid[2]);
    dim3 block(step.block[0], step.block[1], step.block[2]);
    check(cudaLaunchKernel(kernels[step.kernel], grid, block, args, step.shared_bytes));
}

// Keeps the GPU busy while the host queues what follows, so that the host's delays are not timed.
static __global__ void hold(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
}

// Reading leaves clean lines in L2, which cost the timed kernel nothing to evict.
static __global__ void flush_l2(int4 *zeros, size_t count) {
    int any = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        any |= zeros[i].x | zeros[i].y | zeros[i].z | zeros[i].w;
    if (any)
        zeros->x = any;
}

// The mean without the fastest and the slowest fifth.
static double time_ms(const cudaDeviceProp &gpu, const tunectl_launch &step, void **args) {
    const int warm_ups = 20, samples = 50;
    size_t flush_bytes = 2 * (size_t)gpu.l2CacheSize;
    int4 *zeros;
    cudaEvent_t start, end;
    check(cudaMalloc(&zeros, flush_bytes));
    check(cudaMemset(zeros, 0, flush_bytes));
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    std::vector<float> times(warm_ups + samples);
    for (float &time : times) {
        hold<<<1, 1>>>(500000);
        flush_l2<<<8 * gpu.multiProcessorCount, 256>>>(zeros, flush_bytes / sizeof *zeros);
        check(cudaEventRecord(start));
        launch(step, args);
        check(cudaEventRecord(end));
        check(cudaEventSynchronize(end));
        check(cudaEventElapsedTime(&time, start, end));
    }
    check(cudaFree(zeros));
    std::sort(times.begin() + warm_ups, times.end());
    auto first = times.begin() + warm_ups + samples / 5, last = times.end() - samples / 5;
    return std::accumulate(first, last, 0.0) / (last - first);
}

static __device__ float element(size_t index) {
    return (index * 2654435761u % 16777213) / 16777213.0f;
}

static __global__ void fill(float *from, size_t count) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        from[i] = element(i);
}

static __device__ int any_wrong;

static __global__ void compare(const float *to, const float *from, size_t m, size_t n) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < m * n; i += gridDim.x * blockDim.x)
        if (to[i] != from[i % m * n + i / m])
            any_wrong = 1;
}

int main(int argc, char **argv) {
    int m = argc == 3 ? atoi(argv[1]) : 0, n = argc == 3 ? atoi(argv[2]) : 0;
    if (m < 1 || n < 1) {
        fprintf(stderr, "usage: transpose ROWS COLUMNS\n");
        return 2;
    }
    cudaDeviceProp gpu;
    check(cudaGetDeviceProperties(&gpu, 0));
    tunectl_device device = TUNECTL_CUDA_DEVICE(gpu);
    transpose_tuned_shape shape = {m, n, "f32"};
    transpose_tuned_choice choice = transpose_tuned_lookup(&device, &shape);
    if (choice.match == TUNECTL_MATCH_NONE) {
        fprintf(stderr, "transpose: no config can run %d x %d\n", m, n);
        return 1;
    }

    float *to, *from;
    size_t count = (size_t)m * n;
    check(cudaMalloc(&to, count * sizeof *to));
    check(cudaMalloc(&from, count * sizeof *from));
    fill<<<1024, 256>>>(from, count);
    void *args[] = {&to, &from, &m, &n};
    double taken_ms = time_ms(gpu, choice.steps[0], args);
    int wrong;
    compare<<<1024, 256>>>(to, from, m, n);
    check(cudaMemcpyFromSymbol(&wrong, any_wrong, sizeof wrong));

    printf("%s TILE=%lld ROWS=%lld PAD=%lld %s %.5f ms\n", tunectl_match_name(choice.match),
           choice.config.TILE, choice.config.ROWS, choice.config.PAD, wrong ? "wrong" : "right",
           taken_ms);
    return wrong;
}
