// A 2-D convolution whose filter lives in constant memory. The image has a border of
// FILTER - 1 pixels, so every output has all its inputs. A thread computes ROWS outputs, one above
// the other, and uses each pixel that it reads for all of them.

/* tunectl:
kernel: convolve
params:
  BX: [32, 64, 128]
  BY: [4, 2, 8]
  ROWS: pow2(1, 8)
  STAGE: [false, true]   # copy the block's pixels to shared memory first
defines:
  FILTER: FILTER         # a shape variable is a macro only when it is named here
require:
  - not STAGE or 4 * (BY * ROWS + FILTER - 1) * (BX + FILTER - 1) <= 48 * 1024
shapes:
  - {WIDTH: 4096, HEIGHT: 2048, FILTER: 7}
block: BX, BY
grid: cdiv(WIDTH, BX), cdiv(HEIGHT, BY * ROWS)
args:
  result: out f32[HEIGHT, WIDTH]
  image: in f32[HEIGHT + FILTER - 1, WIDTH + FILTER - 1] = uniform(0, 1)
  width: i32 = WIDTH
  height: i32 = HEIGHT
constants:
  weights: f32[FILTER, FILTER] = normal(0, 1 / FILTER)
verify:
  kernel: convolve_naive
  block: 32, 8
  grid: cdiv(WIDTH, 32), cdiv(HEIGHT, 8)
metrics:
  tflops: 2 * FILTER ** 2 * WIDTH * HEIGHT / time_ms / 1e9
*/

__constant__ float weights[FILTER][FILTER];

constexpr int THREADS = BX * BY, BORDER = FILTER - 1;

__global__ void __launch_bounds__(THREADS)
    convolve(float *__restrict__ result, const float *__restrict__ image, int width, int height) {
    int left = blockIdx.x * BX, top = blockIdx.y * BY * ROWS;
    int x = threadIdx.x, y = threadIdx.y * ROWS;

    // Relative to the block's corner. What lies outside the image feeds no output, so any pixel
    // can stand in for it.
    auto from_image = [=](int row, int col) {
        return image[(size_t)min(top + row, height + BORDER - 1) * (width + BORDER) +
                     min(left + col, width + BORDER - 1)];
    };
#if STAGE
    __shared__ float tile[BY * ROWS + BORDER][BX + BORDER];
    for (int row = threadIdx.y; row < BY * ROWS + BORDER; row += BY)
        for (int col = threadIdx.x; col < BX + BORDER; col += BX)
            tile[row][col] = from_image(row, col);
    __syncthreads();
#endif

    float sums[ROWS] = {};
#pragma unroll
    for (int row = 0; row < ROWS + BORDER; row++) {
#pragma unroll
        for (int col = 0; col < FILTER; col++) {
#if STAGE
            float pixel = tile[y + row][x + col];
#else
            float pixel = from_image(y + row, x + col);
#endif
#pragma unroll
            for (int i = 0; i < ROWS; i++)
                if (row - i >= 0 && row - i < FILTER)
                    sums[i] += pixel * weights[row - i][col];
        }
    }

#pragma unroll
    for (int i = 0; i < ROWS; i++)
        if (left + x < width && top + y + i < height)
            result[(size_t)(top + y + i) * width + left + x] = sums[i];
}

__global__ void convolve_naive(float *result, const float *image, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height)
        return;
    float sum = 0;
    for (int row = 0; row < FILTER; row++)
        for (int col = 0; col < FILTER; col++)
            sum += image[(size_t)(y + row) * (width + BORDER) + x + col] * weights[row][col];
    result[(size_t)y * width + x] = sum;
}
