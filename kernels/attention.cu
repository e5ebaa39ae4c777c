// softmax(Q * K^T / sqrt(DIM)) * V for each head, written two ways. The naive one writes every
// score to memory and reads it back twice. The tiled one streams keys and values through shared
// memory, and keeps a running maximum and sum for each query, so that no score is ever stored.

/* tunectl:
kernel: attention
shapes:
  - {HEADS: 16, SEQ: 1024, DIM: 64}
defines:
  DIM: DIM
args:
  o: out f32[HEADS, SEQ, DIM]
  q: in f32[HEADS, SEQ, DIM] = normal(0, 1)
  k: in f32[HEADS, SEQ, DIM] = normal(0, 1)
  v: in f32[HEADS, SEQ, DIM]
  scores: scratch f32[HEADS, SEQ, SEQ]
  seq: i32 = SEQ
  scale: f32 = 1 / sqrt(DIM)
variants:
  naive:
    params:
      SIDE: {values: [16, 8, 32], as: launch}
      ROW_BLOCK: {values: [128, 64, 256], as: launch}
    steps:
      - kernel: score
        block: SIDE, SIDE
        grid: cdiv(SEQ, SIDE), cdiv(SEQ, SIDE), HEADS
        args: [scores, q, k, seq, scale]
      - kernel: softmax_rows
        block: ROW_BLOCK
        grid: HEADS * SEQ
        args: [scores, seq]
      - kernel: weigh
        block: SIDE, SIDE
        grid: cdiv(DIM, SIDE), cdiv(SEQ, SIDE), HEADS
        args: [o, scores, v, seq]
  tiled:
    kernel: attention<QUERIES, KEYS, LANES>
    params:
      QUERIES: [32, 64, 128]   # of a block
      KEYS: [8, 16, 32]        # in a tile
      LANES: [2, 4, 8]         # threads that share a query
    require:
      - DIM % (4 * LANES) == 0
      - QUERIES * LANES <= 512
      - 2 * 4 * KEYS * DIM <= 48 * 1024
    block: QUERIES * LANES
    grid: cdiv(SEQ, QUERIES), HEADS
    args: [o, q, k, v, seq, scale]
verify:
  kernel: attention_plain
  block: 32
  grid: cdiv(SEQ, 32), HEADS
  args: [o, q, k, v, seq, scale]
  rtol: 1e-4
  atol: 1e-5
metrics:
  tflops: 4 * HEADS * SEQ * SEQ * DIM / time_ms / 1e9
*/

#include "block_reduce.cuh"

__device__ inline float dot(float4 a, float4 b) {
    return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

__device__ inline float4 scaled(float4 a, float factor) {
    return make_float4(a.x * factor, a.y * factor, a.z * factor, a.w * factor);
}

__device__ inline void add_scaled(float4 &sum, float4 a, float factor) {
    sum.x += a.x * factor, sum.y += a.y * factor, sum.z += a.z * factor, sum.w += a.w * factor;
}

template <int QUERIES, int KEYS, int LANES>
__global__ void __launch_bounds__((QUERIES * LANES))
    attention(float4 *__restrict__ o, const float4 *__restrict__ q, const float4 *__restrict__ k,
              const float4 *__restrict__ v, int seq, float scale) {
    // A row is QUADS float4s, of which a lane owns every LANES-th.
    constexpr int QUADS = DIM / 4, OWNED = QUADS / LANES;
    __shared__ float4 keys[KEYS][QUADS], values[KEYS][QUADS];
    int lane = threadIdx.x % LANES, query = blockIdx.x * QUERIES + threadIdx.x / LANES;
    size_t head = (size_t)blockIdx.y * seq * QUADS;
    // Threads past the end repeat the last query, as they must still take part in the barriers.
    size_t mine = head + (size_t)min(query, seq - 1) * QUADS + lane;

    float4 own[OWNED], weighted[OWNED] = {};
#pragma unroll
    for (int i = 0; i < OWNED; i++)
        own[i] = scaled(q[mine + i * LANES], scale);

    float greatest = LOWEST, sum = 0;
    for (int first = 0; first < seq; first += KEYS) {
        __syncthreads();
        for (int at = threadIdx.x; at < KEYS * QUADS; at += QUERIES * LANES) {
            size_t from = head + (size_t)min(first + at / QUADS, seq - 1) * QUADS + at % QUADS;
            keys[at / QUADS][at % QUADS] = k[from];
            values[at / QUADS][at % QUADS] = v[from];
        }
        __syncthreads();

        float tile_scores[KEYS], before = greatest;
#pragma unroll
        for (int key = 0; key < KEYS; key++) {
            float part = 0;
#pragma unroll
            for (int i = 0; i < OWNED; i++)
                part += dot(own[i], keys[key][i * LANES + lane]);
#pragma unroll
            for (int distance = LANES / 2; distance > 0; distance /= 2)
                part += __shfl_xor_sync(0xffffffff, part, distance);
            tile_scores[key] = first + key < seq ? part : LOWEST;
            greatest = fmaxf(greatest, tile_scores[key]);
        }

        // What was summed so far is relative to the old maximum.
        float decay = __expf(before - greatest);
        sum *= decay;
#pragma unroll
        for (int i = 0; i < OWNED; i++)
            weighted[i] = scaled(weighted[i], decay);
#pragma unroll
        for (int key = 0; key < KEYS; key++) {
            float weight = __expf(tile_scores[key] - greatest);
            sum += weight;
#pragma unroll
            for (int i = 0; i < OWNED; i++)
                add_scaled(weighted[i], values[key][i * LANES + lane], weight);
        }
    }

#pragma unroll
    for (int i = 0; i < OWNED; i++)
        if (query < seq)
            o[mine + i * LANES] = scaled(weighted[i], 1 / sum);
}

__device__ inline float row_dot(const float *q, const float *k, size_t query, size_t key) {
    float sum = 0;
    for (int i = 0; i < DIM; i++)
        sum += q[query * DIM + i] * k[key * DIM + i];
    return sum;
}

__global__ void score(float *scores, const float *q, const float *k, int seq, float scale) {
    int key = blockIdx.x * blockDim.x + threadIdx.x, query = blockIdx.y * blockDim.y + threadIdx.y;
    size_t head = (size_t)blockIdx.z * seq;
    if (key < seq && query < seq)
        scores[(head + query) * seq + key] = row_dot(q, k, head + query, head + key) * scale;
}

__global__ void softmax_rows(float *scores, int seq) {
    float *row = scores + (size_t)blockIdx.x * seq, greatest = LOWEST, sum = 0;
    for (int key = threadIdx.x; key < seq; key += blockDim.x)
        greatest = fmaxf(greatest, row[key]);
    greatest = block_max(greatest);
    for (int key = threadIdx.x; key < seq; key += blockDim.x)
        sum += __expf(row[key] - greatest);
    sum = block_sum(sum);
    for (int key = threadIdx.x; key < seq; key += blockDim.x)
        row[key] = __expf(row[key] - greatest) / sum;
}

__global__ void weigh(float *o, const float *weights, const float *v, int seq) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, query = blockIdx.y * blockDim.y + threadIdx.y;
    size_t head = (size_t)blockIdx.z * seq;
    if (i >= DIM || query >= seq)
        return;
    float sum = 0;
    for (int key = 0; key < seq; key++)
        sum += weights[(head + query) * seq + key] * v[(head + key) * DIM + i];
    o[(head + query) * DIM + i] = sum;
}

// The definition, a thread to a query. The scores of these inputs are too small to overflow.
__global__ void attention_plain(float *o, const float *q, const float *k, const float *v, int seq,
                                float scale) {
    int query = blockIdx.x * blockDim.x + threadIdx.x;
    size_t head = (size_t)blockIdx.y * seq;
    if (query >= seq)
        return;
    float weighted[DIM] = {}, sum = 0;
    for (int key = 0; key < seq; key++) {
        float weight = expf(row_dot(q, k, head + query, head + key) * scale);
        sum += weight;
        for (int i = 0; i < DIM; i++)
            weighted[i] += weight * v[(head + key) * DIM + i];
    }
    for (int i = 0; i < DIM; i++)
        o[(head + query) * DIM + i] = weighted[i] / sum;
}
