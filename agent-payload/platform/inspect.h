/* Looking through a buffer where it lies. This text is compiled twice: as C for the CPU, and as
 * CUDA, before cuda/inspect.cu, for the GPU. So it includes nothing. */
#pragma once

#ifdef __CUDACC__
#define INSPECT_FUNCTION static __device__ inline
#else
#define INSPECT_FUNCTION static inline __attribute__((always_inline))
#endif

typedef unsigned long long inspect_word;

enum inspection_kind {
    INSPECT_CHECKSUM, /* of `count` bytes, into `sum` */
    INSPECT_SURVEY,   /* counts the elements that are `unwritten`, and the other `nans` */
    INSPECT_COMPARE,  /* counts those `differing` from `expected`, and finds the `first` */
    INSPECT_WEIGH,    /* adds each element's rank, times a weight for its index, to `sum` */
};

enum { INSPECT_RANK_BITS = 40, INSPECT_MOST_WEIGHT = 255 };

struct inspection {
    inspect_word data, expected; /* addresses */
    inspect_word count;
    inspect_word poison; /* the bits of an element that was not written */
    double rtol, atol;
    int kind;
    int bytes, mantissa_bits; /* of an element; an integer has no mantissa */
    int is_signed, is_poisoned;
    double knee; /* see inspect_rank() */

    inspect_word sum, unwritten, nans, differing, first;
};

INSPECT_FUNCTION inspect_word inspect_load(inspect_word address, inspect_word index, int bytes) {
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    if (bytes == 4)
        return ((const unsigned *)address)[index];
    if (bytes == 2)
        return ((const unsigned short *)address)[index];
    if (bytes == 8)
        return ((const inspect_word *)address)[index];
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

INSPECT_FUNCTION double inspect_value(const struct inspection *how, inspect_word bits) {
    int width = 8 * how->bytes, mantissa_bits = how->mantissa_bits;
    if (!mantissa_bits && how->is_signed)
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

/* Adds to `part` what every `stride`th element from `start` on shows. */
INSPECT_FUNCTION void inspect_part(struct inspection *part, inspect_word start,
                                   inspect_word stride) {
    if (part->kind == INSPECT_CHECKSUM) {
        inspect_word words = part->data % 8 ? 0 : part->count / 8;
        for (inspect_word i = start; i < words; i += stride)
            part->sum += inspect_mix(inspect_load(part->data, i, 8), i);
        for (inspect_word i = 8 * words + start; i < part->count; i += stride)
            part->sum += inspect_mix(inspect_load(part->data, i, 1), i);
        return;
    }
    for (inspect_word i = start; i < part->count; i += stride) {
        inspect_word got = inspect_load(part->data, i, part->bytes);
        if (part->kind == INSPECT_SURVEY) {
            double value = inspect_value(part, got);
            int unwritten = part->is_poisoned && got == part->poison;
            part->unwritten += unwritten;
            part->nans += !unwritten && value != value;
        } else if (part->kind == INSPECT_WEIGH) {
            part->sum += inspect_rank(part, got) * inspect_weight(i);
        } else if (!inspect_agree(part, got, inspect_load(part->expected, i, part->bytes))) {
            part->first = part->differing++ ? part->first : i;
        }
    }
}
