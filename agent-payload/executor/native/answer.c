#include "executor/native/answer.h"

#include <inttypes.h>
#include <math.h>

enum { SAMPLE_PIECES = 32, PIECE_ELEMENTS = 2048 };

struct expected {
    struct sealed copy; /* empty for a buffer that is not compared */
    struct tolerance tolerance;
    struct total total;
    bool untouched;
};

struct answer {
    const struct platform *platform;
    size_t count;
    struct expected buffers[];
};

bool answer_covers(const struct plan *plan, size_t buffer) {
    enum buffer_role role = plan->buffers[buffer].role;
    if (plan->point.problem->verify.kind == REFERENCE_FILES)
        return plan->buffers[buffer].expected != NULL;
    return role == ROLE_OUT || role == ROLE_INOUT;
}

void answer_free(struct answer *answer) {
    for (size_t i = 0; answer && i < answer->count; i++) {
        const struct sealed *copy = &answer->buffers[i].copy;
        if (copy->address)
            answer->platform->release(copy->address, copy->size_bytes);
    }
    free(answer);
}

DEFINE_SCOPED(answer);

static bool fetch(const struct platform *platform, const struct inspection *how, uint64_t first,
                  uint64_t count, void **out, struct error *err) {
    *out = xrealloc(*out, count, how->bytes);
    return platform->download(*out, how->data + first * how->bytes, count * how->bytes, err);
}

bool answer_add_up(const struct platform *platform, const struct inspection *how,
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

/* From pieces spread over the buffer; from all of it only if those hold nothing but zeros. */
bool answer_measure_scale(const struct platform *platform, const struct inspection *how,
                          double *scale, struct error *err) {
    AUTO_FREE struct magnitudes *seen = xcalloc(1, sizeof *seen);
    AUTO_FREE void *elements = NULL;
    uint64_t spacing = MAX(how->count / SAMPLE_PIECES, PIECE_ELEMENTS);
    const uint64_t lengths[] = {PIECE_ELEMENTS, spacing};
    for (size_t pass = 0; pass < ARRAY_LEN(lengths) && !seen->count; pass++) {
        for (uint64_t first = 0; first < how->count; first += spacing) {
            uint64_t count = MIN(lengths[pass], how->count - first);
            if (!fetch(platform, how, first, count, &elements, err))
                return false;
            for (uint64_t i = 0; i < count; i++)
                magnitudes_add(
                    seen, inspect_value(how, inspect_load((uintptr_t)elements, i, how->bytes)));
        }
    }
    *scale = magnitudes_scale(seen);
    return true;
}

static bool capture_buffer(const struct workspace *workspace, const struct plan *plan, size_t index,
                           struct expected *expected, struct error *err) {
    const struct platform *platform = workspace->platform;
    const struct plan_buffer *buffer = &plan->buffers[index];
    const struct workspace_slot *slot = &workspace->slots[index];
    struct sealed *copy = &expected->copy;
    copy->size_bytes = buffer->size_bytes;
    if (!platform->allocate(copy->size_bytes, &copy->address, err) ||
        !platform->copy(copy->address, workspace->buffers[index], copy->size_bytes, err))
        return false;
    struct inspection looks[] = {workspace_inspection(workspace, plan, index, INSPECT_SURVEY),
                                 sealed_inspection(copy)};
    const struct inspection *survey = &looks[0];
    if (!platform->inspect(looks, ARRAY_LEN(looks), err))
        return false;
    copy->sum = looks[1].sum;
    expected->untouched =
        slot->owns_original ? copy->sum == slot->original.sum : survey->unwritten == survey->count;
    if (survey->nans && survey->nans + survey->unwritten == survey->count) {
        error_set(err, ERROR_KERNEL, "it gave only NaNs in '%s'", buffer->name);
        return error_hint(err, "an `out` buffer starts as NaN: declare one that the kernel reads "
                               "as `inout`, and give inputs fills that suit the kernel");
    }
    double scale = 0;
    if (buffer->reduce_sum) {
        if (!answer_add_up(platform, survey, &expected->total, err))
            return false;
        scale = expected->total.magnitude;
    } else if (survey->mantissa_bits && !answer_measure_scale(platform, survey, &scale, err)) {
        return false;
    }
    expected->tolerance = tolerance_for(buffer->type.scalar, scale, &plan->point.problem->verify);
    return true;
}

bool answer_capture(const struct workspace *workspace, const struct plan *plan, struct answer **out,
                    struct error *err) {
    SCOPED(answer) *answer =
        xcalloc(1, sizeof *answer + plan->buffer_count * sizeof *answer->buffers);
    answer->platform = workspace->platform;
    answer->count = plan->buffer_count;
    bool wrote = false;
    for (size_t i = 0; i < answer->count; i++) {
        if (!answer_covers(plan, i))
            continue;
        if (!capture_buffer(workspace, plan, i, &answer->buffers[i], err))
            return false;
        wrote |= !answer->buffers[i].untouched;
    }
    if (!wrote) {
        error_set(err, ERROR_KERNEL, "it wrote nothing to any `out` or `inout` buffer");
        return error_hint(err, "check its launch sizes and the order of `args`; "
                               "`verify: off` tunes without checking");
    }
    *out = TAKE(answer);
    return true;
}

/* As for single values, an infinity agrees only with itself. */
static bool sums_are_close(const struct inspection *how, double got, double wanted) {
    return got == wanted ||
           (isfinite(wanted) && fabs(got - wanted) <= how->atol + how->rtol * fabs(wanted));
}

bool answer_compare_sums(const struct platform *platform, const struct inspection *how,
                         const struct total *expected, const char *name, struct buf *complaint,
                         struct error *err) {
    struct total total = {0};
    if (!answer_add_up(platform, how, &total, err))
        return false;
    bool same_integer = !how->mantissa_bits && total.integer == expected->integer;
    bool exact = !how->mantissa_bits && how->rtol == 0 && how->atol == 0;
    if (!same_integer && (exact || !sums_are_close(how, total.real, expected->real)))
        buf_printf(complaint, "the sum of '%s' is %.15g, expected %.15g", name, total.real,
                   expected->real);
    return true;
}

void answer_format_element(struct buf *into, const struct inspection *how, uint64_t bits) {
    if (how->is_poisoned && bits == how->poison)
        buf_puts(into, "unwritten");
    else if (how->mantissa_bits)
        buf_printf(into, "%.*g", how->bytes == 8 ? 17 : 8, inspect_value(how, bits));
    else if (how->bytes < 8)
        buf_printf(into, "%.0f", inspect_value(how, bits));
    else
        buf_printf(into, how->is_signed ? "%" PRId64 : "%" PRIu64, bits);
}

void answer_name_element(struct buf *into, const struct plan_buffer *buffer, uint64_t index) {
    unsigned lanes = buffer->type.lanes;
    buf_printf(into, "%s[%" PRIu64 "]", buffer->name, index / lanes);
    if (lanes > 1)
        buf_printf(into, ".%c", "xyzw"[index % lanes % 4]);
}

static bool describe_difference(const struct platform *platform, const struct inspection *how,
                                const struct plan_buffer *buffer, bool untouched,
                                struct buf *complaint, struct error *err) {
    uint64_t got = 0, wanted = 0, offset = how->first * how->bytes;
    if (!platform->download(&got, how->data + offset, how->bytes, err) ||
        !platform->download(&wanted, how->expected + offset, how->bytes, err))
        return false;
    answer_name_element(complaint, buffer, how->first);
    buf_puts(complaint, " is ");
    answer_format_element(complaint, how, got);
    buf_puts(complaint, ", expected ");
    answer_format_element(complaint, how, wanted);
    buf_printf(complaint, "; %llu of %llu values differ", how->differing, how->count);
    if (how->rtol != 0 || how->atol != 0)
        buf_printf(complaint, " (rtol %.2g, atol %.2g)", how->rtol, how->atol);
    if (untouched)
        buf_puts(complaint, ". The reference never writes this buffer; is it `scratch`?");
    return true;
}

static bool compare_buffer(const struct expected *expected, const struct workspace *workspace,
                           const struct plan *plan, size_t index, struct buf *complaint,
                           bool *damaged, struct error *err) {
    const struct plan_buffer *buffer = &plan->buffers[index];
    struct inspection looks[] = {sealed_inspection(&expected->copy),
                                 workspace_inspection(workspace, plan, index, INSPECT_COMPARE)};
    struct inspection *how = &looks[1];
    how->expected = expected->copy.address;
    how->rtol = expected->tolerance.rtol;
    how->atol = expected->tolerance.atol;
    bool by_element = !buffer->reduce_sum && buffer->size_bytes == expected->copy.size_bytes;
    if (!workspace->platform->inspect(looks, 1 + by_element, err))
        return false;
    *damaged |= looks[0].sum != expected->copy.sum;
    if (complaint->length)
        return true;
    if (*damaged)
        buf_puts(complaint, "wrote to memory far outside its buffers");
    else if (buffer->reduce_sum)
        return answer_compare_sums(workspace->platform, how, &expected->total, buffer->name,
                                   complaint, err);
    else if (!by_element)
        buf_printf(
            complaint,
            "'%s' has %zu bytes, but the reference's has %zu; use `per` or `reduce` in `verify`",
            buffer->name, buffer->size_bytes, expected->copy.size_bytes);
    else if (how->differing > (uint64_t)plan->point.problem->verify.mismatches)
        return describe_difference(workspace->platform, how, buffer, expected->untouched, complaint,
                                   err);
    return true;
}

bool answer_compare(const struct answer *answer, const struct workspace *workspace,
                    const struct plan *plan, struct buf *complaint, bool *damaged,
                    struct error *err) {
    for (size_t i = 0; i < answer->count; i++)
        if (answer->buffers[i].copy.address &&
            !compare_buffer(&answer->buffers[i], workspace, plan, i, complaint, damaged, err))
            return false;
    return true;
}
