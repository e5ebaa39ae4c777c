/* A long kernel whose configs differ widely: the pull of 163,840 bodies on each other. */
extern "C" __global__ void __launch_bounds__(BLOCK) nbody(float4 *pull, const float4 *bodies) {
    constexpr int COUNT = 163840, unroll = UNROLL;
    __shared__ float4 tile[BLOCK];
    int first = blockIdx.x * BLOCK * EACH + threadIdx.x;
    float4 mine[EACH], sums[EACH];
#pragma unroll
    for (int i = 0; i < EACH; i++) {
        mine[i] = bodies[first + i * BLOCK];
        sums[i] = make_float4(0, 0, 0, 0);
    }
    for (int start = 0; start < COUNT; start += BLOCK) {
        if (STAGED) {
            __syncthreads();
            tile[threadIdx.x] = bodies[start + threadIdx.x];
            __syncthreads();
        }
#pragma unroll unroll
        for (int j = 0; j < BLOCK; j++) {
            float4 other = STAGED ? tile[j] : bodies[start + j];
#pragma unroll
            for (int i = 0; i < EACH; i++) {
                float dx = other.x - mine[i].x, dy = other.y - mine[i].y, dz = other.z - mine[i].z;
                float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
                float weight = other.w * inverse * inverse * inverse;
                sums[i].x += dx * weight;
                sums[i].y += dy * weight;
                sums[i].z += dz * weight;
            }
        }
    }
#pragma unroll
    for (int i = 0; i < EACH; i++)
        pull[first + i * BLOCK] = sums[i];
}
