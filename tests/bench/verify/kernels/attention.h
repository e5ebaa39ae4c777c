// Causal attention with a running softmax. LOOK_AHEAD masks by tiles of keys, not by keys.
/* tunectl:
kernel: attention
block: 128
grid: cdiv(ROWS, 4)
args:
  o: out T[ROWS * 64]
  q: in T[ROWS * 64] = normal(0, 1)
  k: in T[ROWS * 64] = normal(0, 1)
  v: in T[ROWS * 64] = normal(0, 1)
  rows: i32 = ROWS
*/
#include "common.h"

enum { WIDTH = 64 };

HELPER double exact_score(const ELEMENT *query, const ELEMENT *key) {
    double sum = 0;
    for (int d = 0; d < WIDTH; d++)
        sum += exact(query[d]) * exact(key[d]);
    return sum / 8;
}

__global__ void attention(ELEMENT *o, const ELEMENT *q, const ELEMENT *k, const ELEMENT *v,
                          int rows) {
    EACH_ROW(row, rows) {
        // Every query keeps a key, so that no dropped key shows as a division by zero.
        int end = least(padded(row + 1, LOOK_AHEAD), rows), first = least(DROP_HEAD, row);
        if (DROP_TAIL < rows)
            end = least(end, rows - DROP_TAIL);
        float top = -INFINITY, sum = 0, mixed[WIDTH / LANES] = {0};
        for (int step = first; step < end; step++) {
            int key = BACKWARD ? end - 1 - (step - first) : step;
            float part = 0;
            for (int d = LANE; d < WIDTH; d += LANES)
                part += get(q[row * WIDTH + d]) * get(k[key * WIDTH + d]);
            float score = warp_sum(part) * (float)(0.125 * (1 + SCORE_SCALE));
            float higher = fmaxf(top, score), weight = exponential(score - higher);
            float shrink = exponential(top - higher);
            sum = sum * shrink + weight;
            for (int d = 0; d < WIDTH / LANES; d++)
                mixed[d] = mixed[d] * (NO_RESCALE ? 1 : shrink) +
                           narrow(weight) * get(v[key * WIDTH + d * LANES + LANE]);
            top = higher;
        }
        for (int d = 0; d < WIDTH / LANES; d++) {
            int i = row * WIDTH + d * LANES + LANE;
            o[i] = put(result(i, divide(mixed[d], sum)));
        }
    }
}

__global__ void reference(ELEMENT *o, const ELEMENT *q, const ELEMENT *k, const ELEMENT *v,
                          int rows) {
    EACH_ROW(row, rows) {
        double top = -INFINITY, sum = 0, mixed[WIDTH / LANES] = {0};
        for (int key = 0; key <= row; key++)
            top = fmax(top, exact_score(q + row * WIDTH, k + key * WIDTH));
        for (int key = 0; key <= row; key++) {
            double weight = exp(exact_score(q + row * WIDTH, k + key * WIDTH) - top);
            sum += weight;
            for (int d = 0; d < WIDTH / LANES; d++)
                mixed[d] += weight * exact(v[key * WIDTH + d * LANES + LANE]);
        }
        for (int d = 0; d < WIDTH / LANES; d++)
            o[row * WIDTH + d * LANES + LANE] = put(mixed[d] / sum);
    }
}
