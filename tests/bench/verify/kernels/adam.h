// Step 10 of Adam, in place, with moments in f32. REGROUP moves each moment toward its target.
/* tunectl:
kernel: adam
block: 128
grid: cdiv(COLS, 128)
args:
  w: inout T[COLS] = normal(0, 0.05)
  m: inout f32[COLS] = normal(0, 0.01)
  v: inout f32[COLS] = uniform(0.00001, 0.0001)
  g: in T[COLS] = normal(0, 0.02)
  cols: i32 = COLS
*/
#include "common.h"

#define FIRST_BIAS 0.6513215599          // 1 - 0.9^10
#define SECOND_BIAS 0.009955119790251765 // 1 - 0.999^10

__global__ void adam(ELEMENT *w, float *m, float *v, const ELEMENT *g, int cols) {
    EACH_OUTPUT(i, cols) {
        float slope = WRONG_SIGN ? -get(g[i]) : get(g[i]), first = m[i], second = v[i];
        if (REGROUP) {
            first += (float)0.1 * (slope - first);
            second += (float)0.001 * (slope * slope - second);
        } else {
            first = (float)0.9 * first + (float)0.1 * slope;
            second = (float)0.999 * second + (float)0.001 * slope * slope;
        }
        float root = sqrtf(divide(second, SECOND_BIAS)) + (float)1e-8;
        float step = divide(divide(first, NO_CORRECTION ? 1 : FIRST_BIAS), root);
        w[i] = put(get(w[i]) - narrow(result(i, (float)0.01 * step)));
        m[i] = first;
        v[i] = second;
    }
}

__global__ void reference(ELEMENT *w, float *m, float *v, const ELEMENT *g, int cols) {
    EACH(i, cols) {
        double slope = exact(g[i]), first = 0.9 * m[i] + 0.1 * slope;
        double second = 0.999 * v[i] + 0.001 * slope * slope;
        w[i] = put(exact(w[i]) - 0.01 * first / FIRST_BIAS / (sqrt(second / SECOND_BIAS) + 1e-8));
        m[i] = first;
        v[i] = second;
    }
}
