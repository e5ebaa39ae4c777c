/* A tensor map's fields, checked here because the driver only says "invalid value". */
#include "model/plan/plan_args.h"

#include <math.h>

/* Leaves `numbers` as they are where the field is not given. */
static bool read_numbers(const struct parsed_arg *parsed, enum tensormap_field field, int64_t most,
                         const struct expr_env *env, int64_t *numbers, struct error *err) {
    const char *name = tensormap_field_names[field];
    for (size_t i = 0; i < parsed->fields[field].count; i++) {
        if (!expr_whole(parsed->fields[field].items[i], env, &numbers[i], err))
            return error_wrap(err, "%s", name);
        if (numbers[i] < 1 || numbers[i] > most)
            return error_set(err, ERROR_SPEC, "%s: %lld is not from 1 to %lld", name,
                             (long long)numbers[i], (long long)most);
    }
    return true;
}

/* The driver numbers these modes from 0, for none, through `least`, twice that, and so on. */
static bool read_mode(const struct parsed_arg *parsed, enum tensormap_field field, int64_t least,
                      int64_t most, const struct expr_env *env, int *mode, struct error *err) {
    const char *name = tensormap_field_names[field];
    int64_t bytes = 0;
    if (parsed->fields[field].count &&
        !expr_whole(parsed->fields[field].items[0], env, &bytes, err))
        return error_wrap(err, "%s", name);
    if (bytes && (bytes < least || bytes > most || bytes & (bytes - 1)))
        return error_set(err, ERROR_SPEC,
                         "%s: %lld is neither 0 nor a power of two from %lld to %lld", name,
                         (long long)bytes, (long long)least, (long long)most);
    *mode = bytes ? 1 + __builtin_ctzll(bytes / least) : 0;
    return true;
}

static bool read_oob_fill(struct expr_list field, const struct expr_env *env, int *mode,
                          struct error *err) {
    struct value value = value_of_int(0);
    if (field.count && !expr_eval(field.items[0], env, &value, err))
        return error_wrap(err, "oob_fill");
    *mode = value.kind == VALUE_REAL && isnan(value.real);
    return *mode || value_as_real(value) == 0 ||
           error_set(err, ERROR_SPEC, "oob_fill: it must be 0 or nan");
}

static bool check_layout(const struct plan_tensormap *map, const struct plan_buffer *buffer,
                         struct error *err) {
    size_t element_bytes = dtype_bytes(buffer->type), row_bytes = map->box[0] * element_bytes;
    unsigned __int128 extent = map->dims[0] * element_bytes;
    for (unsigned i = 1; i < map->rank; i++) {
        if (map->strides_bytes[i - 1] % 16) {
            error_set(err, ERROR_SPEC, "strides: %llu bytes is not a multiple of 16",
                      (unsigned long long)map->strides_bytes[i - 1]);
            return error_hint(err, "pad the rows of '%s', and give their 'strides'", buffer->name);
        }
        extent += (unsigned __int128)(map->dims[i] - 1) * map->strides_bytes[i - 1];
    }
    if (extent > buffer->size_bytes)
        return error_set(err, ERROR_SPEC, "its dims span %.0f bytes, but '%s' has %zu",
                         (double)extent, buffer->name, buffer->size_bytes);
    if (map->interleave)
        return true;
    if (row_bytes % 16)
        return error_set(err, ERROR_SPEC, "box: a row of %zu bytes is not a multiple of 16",
                         row_bytes);
    if (map->swizzle && row_bytes > 16u << map->swizzle)
        return error_set(err, ERROR_SPEC, "box: a row of %zu bytes is wider than the swizzle of %u",
                         row_bytes, 16u << map->swizzle);
    return true;
}

bool plan_make_tensormap(const struct parsed_arg *parsed, const struct plan_buffer *buffer,
                         const struct expr_env *env, struct plan_tensormap *out,
                         struct error *err) {
    const int64_t most_stride = (INT64_C(1) << 40) - 1;
    int64_t dims[5] = {0}, box[5] = {0}, strides[5] = {0}, steps[5] = {1, 1, 1, 1, 1};
    *out = (struct plan_tensormap){(unsigned)parsed->fields[TENSORMAP_DIMS].count};
    if (buffer->type.lanes != 1)
        return error_set(err, ERROR_SPEC, "the elements of a tensormap cannot be vectors");
    if (!read_numbers(parsed, TENSORMAP_DIMS, INT64_C(1) << 32, env, dims, err) ||
        !read_numbers(parsed, TENSORMAP_BOX, 256, env, box, err) ||
        !read_numbers(parsed, TENSORMAP_STRIDES, most_stride, env, strides, err) ||
        !read_numbers(parsed, TENSORMAP_ELEMENT_STRIDES, 8, env, steps, err) ||
        !read_mode(parsed, TENSORMAP_INTERLEAVE, 16, 32, env, &out->interleave, err) ||
        !read_mode(parsed, TENSORMAP_SWIZZLE, 32, 128, env, &out->swizzle, err) ||
        !read_mode(parsed, TENSORMAP_L2_PROMOTION, 64, 256, env, &out->l2_promotion, err) ||
        !read_oob_fill(parsed->fields[TENSORMAP_OOB_FILL], env, &out->oob_fill, err))
        return false;
    int64_t stride = (int64_t)dtype_bytes(buffer->type);
    for (unsigned i = 0; i < out->rank; i++) {
        out->dims[i] = dims[i];
        out->box[i] = (uint32_t)box[i];
        out->element_strides[i] = (uint32_t)steps[i];
        if (i + 1 == out->rank)
            break;
        if (strides[i])
            stride = strides[i];
        else if (__builtin_mul_overflow(stride, dims[i], &stride) || stride > most_stride)
            return error_set(err, ERROR_SPEC, "its dims span more than '%s' has", buffer->name);
        out->strides_bytes[i] = stride;
    }
    return check_layout(out, buffer, err);
}
