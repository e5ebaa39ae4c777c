#include "model/expr/draw.h"

#include <math.h>
#include <pthread.h>

/* The normal's quantiles are tabulated, and interpolated where they are nearly straight. */
enum { CELL_BITS = 12, CELLS = 1 << CELL_BITS, TAIL_CELLS = 8 };
static double quantiles[CELLS + 1];

/* libm's log() may differ between hosts in its last bit. frexp() and sqrt() are exact. */
static double portable_log(double x) {
    int exponent = 0;
    double fraction = frexp(x, &exponent) * M_SQRT2;
    double ratio = (fraction - 1) / (fraction + 1), series = 0;
    for (int odd = 15; odd > 0; odd -= 2)
        series = series * ratio * ratio + 1.0 / odd;
    return 2 * ratio * series + (exponent - 0.5) * M_LN2;
}

/* Where the upper tail has probability `tail` <= 1/2, within 4.5e-4: Abramowitz and
 * Stegun, 26.2.23.
 */
static double upper_quantile(double tail) {
    double t = sqrt(-2 * portable_log(tail));
    return t - (2.515517 + t * (0.802853 + t * 0.010328)) /
                   (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
}

static void tabulate(void) {
    for (int cell = 1; cell < CELLS / 2; cell++) {
        quantiles[CELLS - cell] = upper_quantile((double)cell / CELLS);
        quantiles[cell] = -quantiles[CELLS - cell];
    }
}

static double tail_normal(uint64_t bits) {
    bool upper = bits >> 63;
    double quantile = upper_quantile(((double)(upper ? ~bits : bits) + 0.5) * 0x1p-64);
    return upper ? quantile : -quantile;
}

static inline double standard_normal(uint64_t bits) {
    unsigned cell = bits >> (64 - CELL_BITS);
    if (cell < TAIL_CELLS || cell >= CELLS - TAIL_CELLS)
        return tail_normal(bits);
    return draw_uniform(bits << CELL_BITS, quantiles[cell], quantiles[cell + 1]);
}

void draw_normals(uint64_t stream, uint64_t first, size_t count, double mean, double deviation,
                  double *into) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, tabulate);
    for (size_t i = 0; i < count; i++)
        into[i] = mean + deviation * standard_normal(draw_bits(stream, first + i));
}
