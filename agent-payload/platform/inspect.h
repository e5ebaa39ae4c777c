/* Looking through a buffer where it lies. This text is compiled twice: as C for the CPU, and as
 * CUDA, before cuda/inspect.cu, for the GPU. So it includes nothing. */
#pragma once

/* A first run on a GPU waits for this to compile, so there most of it is not inlined or unrolled.
 */
#ifdef __CUDACC__
#define INSPECT_FUNCTION static __device__ inline
#define INSPECT_CALLED static __device__ __noinline__
#define INSPECT_ROLLED _Pragma("unroll 1")
#else
#define INSPECT_FUNCTION static inline __attribute__((always_inline))
#define INSPECT_CALLED INSPECT_FUNCTION
#define INSPECT_ROLLED
#endif

typedef unsigned long long inspect_word;

enum inspection_kind {
    INSPECT_CHECKSUM, /* of `count` bytes, into `sum` */
    INSPECT_SURVEY,   /* gives the numbers of a struct output (measure/outputs.h) */
    INSPECT_COMPARE,  /* gives those of a struct difference, against `expected` */
    INSPECT_WEIGH,    /* adds each element's rank, times a weight for its index, to `sum` */
};

enum {
    INSPECT_RANK_BITS = 40,
    INSPECT_MOST_WEIGHT = 255,
    INSPECT_NEIGHBOURS = 8,
    INSPECT_MOST_EXCUSE = 64,
    INSPECT_GROUP_BYTES = 32
};

/* What an inspection finds. Its parts are added up, or their maximum is taken. A survey's `bag` is
 * `sum`, and its `norm` is the root of `ee`, over `unit`. */
#define INSPECT_COUNTS(X)                                                                          \
    X(sum)                                                                                         \
    X(integer_sum)                                                                                 \
    X(unwritten)                                                                                   \
    X(nans)                                                                                        \
    X(infinities)                                                                                  \
    X(zeros)                                                                                       \
    X(changed) X(unequal) X(outliers) X(near_misses) X(skipped) X(extra) X(spoiled) X(mended)
#define INSPECT_SUMS(X) X(total) X(ee) X(whole_ee) X(near_ee) X(er) X(rr)
#define INSPECT_MAXIMA(X) X(largest) X(largest_change) X(worst)
#define INSPECT_COUNT_MEMBER(name) inspect_word name;
#define INSPECT_REAL_MEMBER(name) double name;

struct inspection {
    inspect_word data, expected; /* addresses */
    inspect_word count;
    inspect_word poison; /* the bits of an element that was not written */
    double rtol, atol;
    int kind;
    int bytes, mantissa_bits; /* of an element; an integer has no mantissa */
    int is_signed, is_poisoned;
    double knee; /* see inspect_rank() */

    inspect_word before; /* the address of what an inout buffer held; else 0 */
    double unit, slack;  /* these four are as in a struct yardstick */
    int on_change, skips_nonfinite;
    int wants_rr; /* it is the same for every config, and takes arithmetic on equal elements too */
    int score_bytes;
    inspect_word scores, score_count; /* what the elements are indexes into, if ties agree */

    INSPECT_COUNTS(INSPECT_COUNT_MEMBER)
    INSPECT_SUMS(INSPECT_REAL_MEMBER)
    INSPECT_MAXIMA(INSPECT_REAL_MEMBER)
    inspect_word first;
};

INSPECT_FUNCTION inspect_word inspect_load_word(inspect_word address, inspect_word index) {
    return ((const inspect_word *)address)[index]; /* NOLINT(performance-no-int-to-ptr) */
}

INSPECT_CALLED inspect_word inspect_load(inspect_word address, inspect_word index, int bytes) {
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    if (bytes == 4)
        return ((const unsigned *)address)[index];
    if (bytes == 2)
        return ((const unsigned short *)address)[index];
    if (bytes == 8)
        return inspect_load_word(address, index);
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.*): it cannot see the bytes of a word */
    return ((const unsigned char *)address)[index];
    /* NOLINTEND(performance-no-int-to-ptr) */
}

INSPECT_FUNCTION double inspect_double(inspect_word bits) {
    union {
        inspect_word bits;
        double number;
    } both = {bits};
    return both.number;
}

INSPECT_CALLED double inspect_decode(inspect_word bits, int width, int mantissa_bits,
                                     int is_signed) {
    if (!mantissa_bits && is_signed)
        return (double)((long long)(bits << (64 - width)) >> (64 - width));
    if (!mantissa_bits)
        return (double)bits;
    if (width == 64)
        return inspect_double(bits);

    inspect_word one = 1ULL << mantissa_bits, top = (1ULL << (width - 1 - mantissa_bits)) - 1;
    inspect_word mantissa = bits & (one - 1), exponent = bits >> mantissa_bits & top;
    inspect_word sign = bits >> (width - 1) << 63;
    int lacks_infinity = mantissa_bits == 3; /* e4m3 */
    if (exponent == top && (!lacks_infinity || mantissa == one - 1))
        return inspect_double(sign | 0x7ffULL << 52 | mantissa);
    inspect_word scale = (exponent ? exponent : 1) + 1023 - top / 2 - mantissa_bits;
    return (double)(exponent ? one + mantissa : mantissa) * inspect_double(sign | scale << 52);
}

INSPECT_FUNCTION double inspect_value(const struct inspection *how, inspect_word bits) {
    return inspect_decode(bits, 8 * how->bytes, how->mantissa_bits, how->is_signed);
}

/* Beyond doubt, that is. To a narrow integer the poison is a value like any other. */
INSPECT_FUNCTION int inspect_is_unwritten(const struct inspection *how, inspect_word bits) {
    return how->is_poisoned && bits == how->poison && (how->mantissa_bits || how->bytes > 2);
}

INSPECT_FUNCTION int inspect_agree(const struct inspection *how, inspect_word got,
                                   inspect_word wanted) {
    if (got == wanted)
        return 1;
    if (inspect_is_unwritten(how, got) || inspect_is_unwritten(how, wanted))
        return 0;
    if (!how->mantissa_bits && how->rtol == 0 && how->atol == 0)
        return 0; /* doubles cannot tell large integers apart */
    double value = inspect_value(how, got), expected = inspect_value(how, wanted);
    if (expected != expected)
        return value != value;
    double size = expected < 0 ? -expected : expected;
    double distance = value < expected ? expected - value : value - expected;
    return size <= 1.7976931348623157e308 && distance <= how->atol + how->rtol * size;
}

INSPECT_FUNCTION inspect_word inspect_mix(inspect_word bits, inspect_word index) {
    bits = (bits + index * 0x9e3779b97f4a7c15ULL) * 0xbf58476d1ce4e5b9ULL;
    return (bits ^ bits >> 29) * 0x94d049bb133111ebULL;
}

INSPECT_FUNCTION inspect_word inspect_bits(double number) {
    union {
        double number;
        inspect_word bits;
    } both = {number};
    return both.bits;
}

/* Nearly log2(1 + |value| / knee) with the value's sign, with INSPECT_RANK_BITS after the point.
 * A double's bits are that logarithm, so every device gives the same. */
INSPECT_FUNCTION inspect_word inspect_rank(const struct inspection *how, inspect_word bits) {
    double value = inspect_value(how, bits);
    if (inspect_is_unwritten(how, bits))
        return 3000ULL << INSPECT_RANK_BITS;
    if (value != value)
        return 2500ULL << INSPECT_RANK_BITS;
    inspect_word size = inspect_bits(how->knee + inspect_double(inspect_bits(value) << 1 >> 1));
    inspect_word rank = (size - inspect_bits(how->knee)) >> (52 - INSPECT_RANK_BITS);
    inspect_word negative = inspect_bits(value) >> 63;
    return (rank ^ -negative) + negative;
}

/* From 128 to INSPECT_MOST_WEIGHT, of either sign. */
INSPECT_FUNCTION inspect_word inspect_weight(inspect_word index) {
    inspect_word draw = inspect_mix(1, index) >> 56, negative = draw >> 7;
    return ((draw | 128) ^ -negative) + negative;
}

INSPECT_FUNCTION double inspect_size(double value) {
    return value < 0 ? -value : value;
}

INSPECT_FUNCTION double inspect_greater(double a, double b) {
    return a > b ? a : b;
}

INSPECT_FUNCTION int inspect_is_finite(double value) {
    return inspect_size(value) <= 1.7976931348623157e308;
}

INSPECT_FUNCTION void inspect_survey(struct inspection *part, inspect_word i, inspect_word got) {
    double value = inspect_value(part, got);
    part->sum += inspect_mix(got, 1);
    part->unwritten += part->is_poisoned && got == part->poison;
    inspect_word before = part->before ? inspect_load(part->before, i, part->bytes) : got;
    part->changed += got != before;
    if (inspect_is_unwritten(part, got))
        return;
    if (!inspect_is_finite(value)) {
        part->nans += value != value;
        part->infinities += value == value;
        return;
    }
    part->zeros += value == 0;
    part->integer_sum += got;
    part->total += value;
    part->ee += (value * part->unit) * (value * part->unit);
    part->largest = inspect_greater(part->largest, inspect_size(value));
    double change = got == before ? 0 : inspect_size(value - inspect_value(part, before));
    if (inspect_is_finite(change))
        part->largest_change = inspect_greater(part->largest_change, change);
}

/* Indexes are within a row if each element has a row of scores that they fit; else they are flat.
 */
INSPECT_FUNCTION int inspect_is_tie(const struct inspection *how, inspect_word i, inspect_word got,
                                    inspect_word wanted) {
    inspect_word row = how->score_count % how->count ? 0 : how->score_count / how->count;
    inspect_word start = got < row && wanted < row ? i * row : 0;
    return got < how->score_count && wanted < how->score_count &&
           inspect_load(how->scores, start + got, how->score_bytes) ==
               inspect_load(how->scores, start + wanted, how->score_bytes);
}

INSPECT_FUNCTION double inspect_base(const struct inspection *how, inspect_word i) {
    double base = how->on_change ? inspect_value(how, inspect_load(how->before, i, how->bytes)) : 0;
    return inspect_is_finite(base) ? base : 0;
}

INSPECT_FUNCTION int inspect_is_near_miss(const struct inspection *how, inspect_word i,
                                          double error) {
    if (!how->mantissa_bits)
        return error == 1;
    double largest = 0;
    INSPECT_ROLLED
    for (inspect_word k = i > INSPECT_NEIGHBOURS ? i - INSPECT_NEIGHBOURS : 0;
         k <= i + INSPECT_NEIGHBOURS && k < how->count; k++) {
        double signal = inspect_size(
            inspect_value(how, inspect_load(how->expected, k, how->bytes)) - inspect_base(how, k));
        largest = inspect_is_finite(signal) ? inspect_greater(largest, signal) : largest;
    }
    return error <= how->rtol * largest && error <= how->rtol * INSPECT_MOST_EXCUSE * how->unit;
}

INSPECT_FUNCTION void inspect_add_outlier(struct inspection *part, inspect_word i, inspect_word got,
                                          inspect_word wanted, int is_near_miss) {
    inspect_word blank = part->before ? inspect_load(part->before, i, part->bytes) : part->poison;
    int has_blank = (part->before || part->is_poisoned) && !(is_near_miss && !part->before);
    int got_is_finite = inspect_is_finite(inspect_value(part, got));
    int wanted_is_finite = inspect_is_finite(inspect_value(part, wanted));
    int is_skipped = has_blank && got == blank, is_extra = has_blank && wanted == blank;
    int is_both_written = part->before || (!is_skipped && !is_extra);
    part->first = part->outliers++ ? part->first : i;
    part->near_misses += is_near_miss;
    part->skipped += is_skipped;
    part->extra += is_extra;
    part->spoiled += is_both_written && !got_is_finite;
    part->mended += is_both_written && !wanted_is_finite;
}

INSPECT_FUNCTION void inspect_compare(struct inspection *part, inspect_word i, inspect_word got) {
    inspect_word wanted = inspect_load(part->expected, i, part->bytes);
    int is_equal = got == wanted || (part->scores && inspect_is_tie(part, i, got, wanted));
    if (is_equal && !part->wants_rr)
        return;
    double value = inspect_value(part, got), expected = inspect_value(part, wanted);
    int is_written = !inspect_is_unwritten(part, got);
    int has_answer = !inspect_is_unwritten(part, wanted) && inspect_is_finite(expected);
    double base = inspect_base(part, i), signal = expected - base;
    double weight = inspect_greater(inspect_size(signal), part->unit), r = signal / weight;
    part->rr += has_answer ? r * r : 0;
    if (is_equal || (is_written && !inspect_is_unwritten(part, wanted) && !has_answer &&
                     (part->skips_nonfinite || (value != value && expected != expected))))
        return;
    part->unequal++;
    if (!has_answer || !is_written || !inspect_is_finite(value)) {
        inspect_add_outlier(part, i, got, wanted, 0);
        return;
    }
    double slack = part->slack * inspect_greater(inspect_size(expected), inspect_size(base));
    double error = inspect_greater(inspect_size(value - expected) - slack, 0);
    if (!part->mantissa_bits && part->bytes == 8) /* doubles cannot tell such integers apart */
        error = (double)(got - wanted < wanted - got ? got - wanted : wanted - got);
    double e = error / weight < 1e100 ? error / weight : 1e100;
    part->ee += e * e;
    double whole_e =
        e +
        (inspect_size(value - expected) < slack ? inspect_size(value - expected) : slack) / weight;
    part->whole_ee += whole_e * whole_e;
    part->er += value < expected ? -whole_e * r : whole_e * r;
    part->worst = inspect_greater(part->worst, e);
    if (error <= part->atol + part->rtol * inspect_size(signal))
        return;
    int is_near_miss = inspect_is_near_miss(part, i, error);
    part->near_ee += is_near_miss ? e * e : 0;
    inspect_add_outlier(part, i, got, wanted, is_near_miss);
}

/* Most configs give most of the answer's very bits, which then need no decoding. */
INSPECT_FUNCTION int inspect_group_is_equal(const struct inspection *how, inspect_word group) {
    inspect_word differing = 0, words = INSPECT_GROUP_BYTES / 8;
    for (inspect_word k = 0; k < words; k++)
        differing |= inspect_load_word(how->data, group * words + k) ^
                     inspect_load_word(how->expected, group * words + k);
    return !differing;
}

/* Adds to `part` what every `stride`th group of elements from `start` on shows. */
INSPECT_FUNCTION void inspect_part(struct inspection *part, inspect_word start,
                                   inspect_word stride) {
    if (part->kind == INSPECT_CHECKSUM) {
        inspect_word words = part->data % 8 ? 0 : part->count / 8;
        for (inspect_word i = start; i < words; i += stride)
            part->sum += inspect_mix(inspect_load_word(part->data, i), i);
        INSPECT_ROLLED
        for (inspect_word i = 8 * words + start; i < part->count; i += stride)
            part->sum += inspect_mix(inspect_load(part->data, i, 1), i);
        return;
    }
    int may_skip =
        part->kind == INSPECT_COMPARE && !part->wants_rr && (part->data | part->expected) % 8 == 0;
    inspect_word length = may_skip ? INSPECT_GROUP_BYTES / part->bytes : 1;
    INSPECT_ROLLED
    for (inspect_word group = start; group * length < part->count; group += stride) {
        inspect_word end = (group + 1) * length;
        if (may_skip && end <= part->count && inspect_group_is_equal(part, group))
            continue;
        INSPECT_ROLLED
        for (inspect_word i = group * length; i < end && i < part->count; i++) {
            inspect_word got = inspect_load(part->data, i, part->bytes);
            if (part->kind == INSPECT_COMPARE)
                inspect_compare(part, i, got);
            else if (part->kind == INSPECT_SURVEY)
                inspect_survey(part, i, got);
            else
                part->sum += inspect_rank(part, got) * inspect_weight(i);
        }
    }
}
