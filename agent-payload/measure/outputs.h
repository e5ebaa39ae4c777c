/* What an executor tells about a launch's outputs. It only counts and adds up; verdict.h says what
 * the numbers mean. platform/inspect.h computes them for C and CUDA, and the shim for Python. */
#pragma once

#include "model/expr/dtype.h"
#include "model/problem/verify_rules.h"

enum { MAX_OUTPUTS = 64 };

/* One buffer that a launch writes. Values that are unwritten or not finite are in no sum. */
struct output {
    char name[64];
    enum scalar_type type;
    enum scalar_type precision; /* a coarser real type that it was computed in; else `type` */
    enum comparison comparison;
    bool is_inout;     /* it held values before the launch, and not poison */
    bool from_reals;   /* an input is real */
    bool from_default; /* the answer for it comes from a config, which may itself be wrong */

    int64_t longest_input; /* the most elements of any buffer that the launch reads */
    int64_t count, unwritten, nans, infinities, zeros;
    int64_t changed;     /* of an inout buffer: elements whose bits differ from before */
    double scale;        /* the lower quartile of the magnitudes above 0, down to a power of two */
    double largest;      /* magnitude */
    double change_scale; /* these two are the same for value - before */
    double largest_change;
    double sum, norm;    /* the second is the root of the sum of the squares */
    int64_t integer_sum; /* of an integer type, wrapping as that type does */
    int64_t bag;         /* a hash of the elements' bits that does not depend on their order */
};

struct outputs {
    size_t count;
    struct output items[MAX_OUTPUTS];
};

/* How to hold an output against the answer. For each element, with `before` as 0 unless
 * `on_change`:
 *
 *     signal = expected - before
 *     error  = got - expected, moved toward 0 by slack * max(|expected|, |before|)
 *     e      = error / max(|signal|, unit); the whole e is the same without any slack
 *     r      = signal / max(|signal|, unit)
 *
 * so that a few huge values neither hide nor excuse errors in the others. */
struct yardstick {
    bool is_used; /* else the output is left out */
    double rtol, atol, unit, slack;
    bool on_change;
    bool skips_nonfinite; /* an element whose answer is not finite may be anything written */
};

/* Equal bits agree, as do two NaNs. Any other unequal element is an outlier if either value is
 * unwritten or not finite, or if |error| > atol + rtol * |signal|. Under COMPARE_TIES, indexes of
 * equal scores count as equal bits. */
struct difference {
    int64_t unequal, outliers;
    /* Outliers that are near misses. An integer is off by 1. A real is off by at most rtol times
     * the largest finite |signal| among the 8 elements on either side of it, up to 64 units. */
    int64_t near_misses;
    /* Outliers that only one side wrote: the other left poison, or the bits from before. */
    int64_t skipped, extra;
    int64_t spoiled, mended; /* the others where only got, or only expected, is not finite */
    double ee, er, rr;       /* sums of products, over elements that are finite on both sides */
    double near_ee;          /* the near misses' part of `ee` */
    double whole_ee;         /* this and `er` are of the whole e */
    double worst;            /* |e| */
    int64_t first;           /* the index of the first outlier... */
    char example[160];       /* ...and its story: "y[3] is 1.5, expected 2" */
    char misfit[200];        /* why they cannot be compared, as when their sizes differ; or "" */
};

enum input_kind {
    INPUT_GIVEN,
    INPUT_OTHER,  /* other values of the same kind, at the same addresses */
    INPUT_SPARSE, /* one in 64 of those among next to nothing, so that sums are short */
    INPUT_EDGES,  /* only 8 in a buffer, with large ones in its first and last place */
    INPUT_KINDS
};

enum placement {
    PLACED_AS_USUAL,
    PLACED_AT_END,  /* each buffer ends where memory does, as nearly as alignment allows */
    PLACED_AT_START /* each starts where memory does */
};

enum { ALL_EDGES = -1 };

/* The conditions of a checked launch. {0} is those of a timed one. */
struct scene {
    enum input_kind input;
    enum placement placement;
    /* 2k + 1 changes the first element of the kth input, and 2k + 2 its last; or ALL_EDGES. A real
     * becomes 8 times its magnitude, which no sum can swallow. */
    int64_t changed_edge;
    bool misaligned;    /* each buffer ends, not starts, at an aligned address, so none has slack */
    bool second_poison; /* a narrow integer can equal the first by chance */
    bool crowded;       /* other work runs on the device meanwhile */
    bool at_once;       /* a launch on each of the problem's streams; the worst one is compared */
    bool nearby;        /* the shape is one whose sizes tiles do not divide */
    bool shortened;     /* with `nearby`: its ragged sizes lose most whole tiles, and keep their
                           remainders */
};

/* What an executor could make of a scene. */
struct arrangement {
    bool is_possible;   /* false if it could change nothing; the launch is then not made */
    int64_t edge_count; /* the greatest `changed_edge` */
    bool has_zeros;     /* a sparse input has true zeros, so that a row's norm may be 0 */
};
