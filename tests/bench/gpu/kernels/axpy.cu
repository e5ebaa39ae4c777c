/* About as short as a kernel gets. From FAULT 1 up, it writes where it must not. */
extern "C" __global__ void axpy(float *y, const float *x) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    y[i] += 2 * x[i];
    if (FAULT > 0)
        *(volatile int *)(8ULL * FAULT) = 0;
    if (FAULT < 0 && i == -FAULT << 20)
        y[0] = 0;
}
