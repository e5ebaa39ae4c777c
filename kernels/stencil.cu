// One step of heat diffusion on a 3-D grid: a seven-point stencil, with the edges clamped.
// A thread walks DEPTH cells along z, and carries the cells before and behind it in registers.

/* tunectl:
kernel: stencil
params:
  # The kernel reads these two from blockDim, so one compile serves all their values.
  BX: {values: [32, 16, 64, 128, 256], as: launch}
  BY: {values: [4, 1, 2, 8, 16], as: launch}
  DEPTH: pow2(1, 32)
require:
  - 64 <= BX * BY <= 1024
shapes:
  - {NX: 256, NY: 256, NZ: 256}
block: BX, BY
grid: cdiv(NX, BX), cdiv(NY, BY), cdiv(NZ, DEPTH)
args:
  next: out f32[NZ, NY, NX]
  heat: in f32[NZ, NY, NX] = uniform(0, 100)
  nx: i32 = NX
  ny: i32 = NY
  nz: i32 = NZ
  rate: f32 = 0.125
verify:
  kernel: stencil_naive
  block: 32, 8
  grid: cdiv(NX, 32), cdiv(NY, 8), NZ
metrics:
  gb_per_s: 2 * 4 * NX * NY * NZ / time_ms / 1e6
*/

__global__ void __launch_bounds__(1024)
    stencil(float *__restrict__ next, const float *__restrict__ heat, int nx, int ny, int nz,
            float rate) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int first = blockIdx.z * DEPTH;
    if (x >= nx || y >= ny)
        return;
    int west = x > 0 ? -1 : 0, east = x + 1 < nx ? 1 : 0;
    int north = y > 0 ? -nx : 0, south = y + 1 < ny ? nx : 0;
    size_t plane = (size_t)nx * ny, at = first * plane + (size_t)y * nx + x;

    float here = heat[at], behind = first > 0 ? heat[at - plane] : here;
#pragma unroll
    for (int step = 0; step < DEPTH; step++, at += plane) {
        if (first + step >= nz)
            break;
        const float *cell = heat + at;
        float ahead = first + step + 1 < nz ? cell[plane] : here;
        float around = cell[west] + cell[east] + cell[north] + cell[south] + behind + ahead;
        next[at] = here + rate * (around - 6 * here);
        behind = here;
        here = ahead;
    }
}

__global__ void stencil_naive(float *next, const float *heat, int nx, int ny, int nz, float rate) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z;
    if (x >= nx || y >= ny)
        return;
    auto cell = [=](int dx, int dy, int dz) {
        size_t row = (size_t)min(max(z + dz, 0), nz - 1) * ny + min(max(y + dy, 0), ny - 1);
        return heat[row * nx + min(max(x + dx, 0), nx - 1)];
    };
    float around = cell(-1, 0, 0) + cell(1, 0, 0) + cell(0, -1, 0) + cell(0, 1, 0) +
                   cell(0, 0, -1) + cell(0, 0, 1);
    next[((size_t)z * ny + y) * nx + x] = cell(0, 0, 0) + rate * (around - 6 * cell(0, 0, 0));
}
