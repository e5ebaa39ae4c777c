#include "executor/native/elements.h"

#include <inttypes.h>
#include <math.h>

enum { SAMPLE_PIECES = 32, PIECE_ELEMENTS = 2048 };

static bool fetch(const struct platform *platform, const struct inspection *how, uint64_t first,
                  uint64_t count, void **out, struct error *err) {
    *out = xrealloc(*out, count, how->bytes);
    return platform->download(*out, how->data + first * how->bytes, count * how->bytes, err);
}

bool elements_add_up(const struct platform *platform, const struct inspection *how,
                     struct total *total, struct error *err) {
    AUTO_FREE void *elements = NULL;
    if (!fetch(platform, how, 0, how->count, &elements, err))
        return false;
    long double squares = 0; /* the square of a double may not fit one */
    for (uint64_t i = 0; i < how->count; i++) {
        uint64_t bits = inspect_load((uintptr_t)elements, i, how->bytes);
        if (inspect_is_unwritten(how, bits))
            continue;
        double value = inspect_value(how, bits);
        total->real += value;
        total->integer += bits;
        squares += isfinite(value) ? (long double)value * value : 0;
    }
    total->integer &=
        UINT64_MAX >> (64 - 8 * how->bytes); /* partial sums may wrap as the whole does */
    total->magnitude = (double)sqrtl(squares);
    return true;
}

static double value_at(const struct inspection *how, const void *elements, uint64_t index) {
    return inspect_value(how, inspect_load((uintptr_t)elements, index, how->bytes));
}

/* From pieces spread over the buffer; from all of it only if those hold nothing but zeros. */
bool elements_measure_scale(const struct platform *platform, const struct inspection *how,
                            double *scale, struct error *err) {
    AUTO_FREE struct magnitudes *seen = xcalloc(1, sizeof *seen);
    AUTO_FREE void *elements = NULL, *bases = NULL;
    struct inspection before = {how->before, .bytes = how->bytes};
    uint64_t spacing = MAX(how->count / SAMPLE_PIECES, PIECE_ELEMENTS);
    const uint64_t lengths[] = {PIECE_ELEMENTS, spacing};
    for (size_t pass = 0; pass < ARRAY_LEN(lengths) && !seen->count; pass++) {
        for (uint64_t first = 0; first < how->count; first += spacing) {
            uint64_t count = MIN(lengths[pass], how->count - first);
            if (!fetch(platform, how, first, count, &elements, err) ||
                (how->on_change && !fetch(platform, &before, first, count, &bases, err)))
                return false;
            for (uint64_t i = 0; i < count; i++)
                magnitudes_add(seen,
                               value_at(how, elements, i) - (bases ? value_at(how, bases, i) : 0));
        }
    }
    *scale = magnitudes_scale(seen);
    return true;
}

/* As for single values, an infinity agrees only with itself. */
static bool sums_are_close(const struct inspection *how, double got, double wanted) {
    return got == wanted ||
           (isfinite(wanted) && fabs(got - wanted) <= how->atol + how->rtol * fabs(wanted));
}

bool elements_compare_sums(const struct platform *platform, const struct inspection *how,
                           const struct total *expected, const char *name, struct buf *complaint,
                           struct error *err) {
    struct total total = {0};
    if (!elements_add_up(platform, how, &total, err))
        return false;
    bool same_integer = !how->mantissa_bits && total.integer == expected->integer;
    bool exact = !how->mantissa_bits && how->rtol == 0 && how->atol == 0;
    if (!same_integer && (exact || !sums_are_close(how, total.real, expected->real)))
        buf_printf(complaint, "the sum of '%s' is %.15g, expected %.15g", name, total.real,
                   expected->real);
    return true;
}

void elements_format(struct buf *into, const struct inspection *how, uint64_t bits) {
    if (how->is_poisoned && bits == how->poison)
        buf_puts(into, "unwritten");
    else if (how->mantissa_bits)
        buf_printf(into, "%.*g", how->bytes == 8 ? 17 : 8, inspect_value(how, bits));
    else if (how->bytes < 8)
        buf_printf(into, "%.0f", inspect_value(how, bits));
    else
        buf_printf(into, how->is_signed ? "%" PRId64 : "%" PRIu64, bits);
}

void elements_name(struct buf *into, const struct plan_buffer *buffer, uint64_t index) {
    unsigned lanes = buffer->type.lanes;
    buf_printf(into, "%s[%" PRIu64 "]", buffer->name, index / lanes);
    if (lanes > 1)
        buf_printf(into, ".%c", "xyzw"[index % lanes % 4]);
}
