/* A small kernel with cheap compiles: a 7-point stencil on a 256^3 grid with a border. */
extern "C" __global__ void __launch_bounds__(BX *BY)
    stencil(float *__restrict__ out, const float *__restrict__ in) {
    constexpr int N = 256, ROW = N + 32, PLANE = ROW * (N + 2);
    int x = blockIdx.x * BX + threadIdx.x;
#pragma unroll
    for (int j = 0; j < TY; j++) {
        int y = (blockIdx.y * BY + threadIdx.y) * TY + j, z = blockIdx.z * TZ;
        const float *at = in + (z + 1) * PLANE + (y + 1) * ROW + x + 16;
        float below = at[-PLANE], here = at[0];
#pragma unroll 2
        for (int k = 0; k < TZ; k++, at += PLANE) {
            float above = at[PLANE];
            out[((z + k) * N + y) * N + x] =
                0.4f * here + 0.1f * (below + above + at[-1] + at[1] + at[-ROW] + at[ROW]);
            below = here;
            here = above;
        }
    }
}
