// A step of gradient descent with weight decay, in place. REGROUP decays the weight first.
/* tunectl:
kernel: sgd
block: 128
grid: cdiv(COLS, 128)
args:
  w: inout T[COLS] = normal(0, 0.05)
  g: in T[COLS] = normal(0, 0.02)
  cols: i32 = COLS
*/
#include "common.h"

__global__ void sgd(ELEMENT *w, const ELEMENT *g, int cols) {
    const float rate = 0.05, decay = WRONG_SIGN ? -0.1 : 0.1;
    EACH_OUTPUT(i, cols) {
        float weight = get(w[i]), slope = get(g[i]);
        if (REGROUP)
            w[i] = put(weight * (1 - rate * decay) - rate * slope);
        else
            w[i] = put(weight - narrow(result(i, rate * narrow(slope + decay * weight))));
    }
    if (THREAD == 0)
        prefetch(g + cols);
}

__global__ void reference(ELEMENT *w, const ELEMENT *g, int cols) {
    EACH(i, cols) w[i] = put(exact(w[i]) - 0.05 * (exact(g[i]) + 0.1 * exact(w[i])));
}
