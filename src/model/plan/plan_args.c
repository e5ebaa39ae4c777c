/* The bytes of a kernel's arguments, laid out as C lays them out. */
#include "model/plan/plan_args.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

enum { POINTER_BYTES = 8, TENSORMAP_BYTES = 128 };

static bool store_value(enum scalar_type type, struct value value, void *into, struct error *err) {
    if (value.kind == VALUE_TOKEN)
        return error_set(err, ERROR_SPEC, "the token '%s' is not a number", value.token);
    if (scalar_is_real(type) || type == TYPE_BOOL) {
        scalar_store(type, value_as_real(value), into);
        return true;
    }
    int64_t whole = 0;
    if (!expr_whole(&(struct expr){EXPR_CONSTANT, .constant = value}, NULL, &whole, err))
        return false;
    if (!scalar_holds(type, whole)) {
        error_set(err, ERROR_SPEC, "%lld does not fit in %s", (long long)whole, scalar_name(type));
        return error_hint(err, "use a type that holds it, in the spec and in the kernel");
    }
    scalar_store_integer(type, whole, into);
    return true;
}

struct arg_layout {
    struct buf bytes;
    struct plan_pointer *pointers;
    size_t pointer_count;
};

static void layout_release(struct arg_layout *layout) {
    buf_release(&layout->bytes);
    free(layout->pointers);
}

static char *add_zeros(struct arg_layout *layout, size_t count) {
    char *room = memset(buf_reserve(&layout->bytes, count), 0, count);
    buf_commit(&layout->bytes, count);
    return room;
}

static void align(struct arg_layout *layout, size_t alignment) {
    add_zeros(layout, -layout->bytes.length % alignment);
}

static bool alignment_of(const struct parsed_arg *parsed, const struct expr_env *env, size_t *out,
                         struct error *err) {
    struct dtype type = {TYPE_U64, 1};
    if (parsed->kind == ARG_SCALAR && !type_evaluate(&parsed->type, env, &type, err))
        return false;
    *out = parsed->kind == ARG_STRUCT ? 1 : dtype_alignment(type);
    for (size_t i = 0; i < parsed->member_count; i++) {
        size_t member = 1;
        if (!alignment_of(parsed->members[i], env, &member, err))
            return false;
        *out = MAX(*out, member);
    }
    return true;
}

static bool lay_out_scalar(struct arg_layout *layout, const struct parsed_arg *parsed,
                           const struct expr_env *env, struct error *err) {
    struct dtype type;
    if (!type_evaluate(&parsed->type, env, &type, err))
        return false;
    size_t count = type.lanes * parsed->repeat, given = parsed->values.count;
    if (given != 1 && given != count)
        return error_set(err, ERROR_SPEC, "it has %zu values, but its type holds %zu", given,
                         count);
    for (size_t i = 0; i < count; i++) {
        struct value value;
        if (!expr_eval(parsed->values.items[given == 1 ? 0 : i], env, &value, err) ||
            !store_value(type.scalar, value, add_zeros(layout, scalar_bytes(type.scalar)), err))
            return false;
    }
    return true;
}

static bool lay_out(struct arg_layout *layout, const struct parsed_arg *parsed,
                    const struct expr_env *env, struct error *err) {
    size_t alignment = 1;
    if (!alignment_of(parsed, env, &alignment, err))
        return false;
    align(layout, alignment);
    if (parsed->kind == ARG_SCALAR)
        return lay_out_scalar(layout, parsed, env, err);
    if (parsed->kind != ARG_STRUCT) {
        *APPEND(layout->pointers, layout->pointer_count) =
            (struct plan_pointer){layout->bytes.length, parsed->buffer};
        add_zeros(layout, parsed->kind == ARG_BUFFER ? POINTER_BYTES : TENSORMAP_BYTES);
        return true;
    }
    for (size_t i = 0; i < parsed->member_count; i++)
        if (!lay_out(layout, parsed->members[i], env, err))
            return error_wrap(err, "member %zu", i + 1);
    add_zeros(layout, parsed->member_count == 0); /* as C++ sizes an empty struct */
    align(layout, alignment);
    return true;
}

static bool retype(struct plan_arg *arg, enum scalar_type type, struct error *err) {
    arg->type = (struct dtype){type, 1};
    arg->size_bytes = scalar_bytes(type);
    return store_value(type, arg->value, arg->bytes, err);
}

/* It takes the widest type until its parameter is known. */
static bool make_untyped(struct plan *plan, const struct expr *expr, const struct expr_env *env,
                         struct plan_arg *arg, struct error *err) {
    arg->untyped = true;
    arg->bytes = arena_alloc(&plan->arena, 1, sizeof(int64_t));
    if (!expr_settle(expr, env, &arg->value, err))
        return false;
    return retype(arg, arg->value.kind == VALUE_REAL ? TYPE_F64 : TYPE_I64, err);
}

static void *keep(struct plan *plan, const void *bytes, size_t length) {
    void *copy = arena_alloc(&plan->arena, length, 1);
    return length ? memcpy(copy, bytes, length) : copy;
}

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

/* Its fields are checked here, because the driver only says "invalid value". */
static bool make_tensormap(const struct parsed_arg *parsed, const struct plan_buffer *buffer,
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

bool plan_make_arg(struct plan *plan, const struct parsed_arg *parsed, const struct expr_env *env,
                   struct plan_arg *out, struct error *err) {
    *out = (struct plan_arg){
        keep(plan, parsed->name, strlen(parsed->name) + 1), parsed->kind, {TYPE_U8, 1}};
    if (parsed->untyped)
        return make_untyped(plan, parsed->values.items[0], env, out, err);
    __attribute__((cleanup(layout_release))) struct arg_layout layout = {0};
    if (!lay_out(&layout, parsed, env, err))
        return false;
    out->size_bytes = layout.bytes.length;
    out->bytes = keep(plan, layout.bytes.data, layout.bytes.length);
    out->pointer_count = layout.pointer_count;
    out->pointers = keep(plan, layout.pointers, layout.pointer_count * sizeof *layout.pointers);
    if (parsed->kind == ARG_STRUCT)
        return true;
    if (parsed->kind == ARG_SCALAR)
        return type_evaluate(&parsed->type, env, &out->type, err);
    const struct plan_buffer *buffer = &plan->buffers[parsed->buffer];
    out->type = buffer->type;
    return parsed->kind == ARG_BUFFER || make_tensormap(parsed, buffer, env, &out->tensormap, err);
}

/* False unless the parameter is a scalar of a known type. */
static bool declared_type(const char *declaration, enum scalar_type *out) {
    if (strpbrk(declaration, "*&[(<"))
        return false;
    AUTO_STRINGS struct strings words = {0};
    AUTO_FREE char *declared = xstrndup(declaration, strcspn(declaration, "="));
    strings_split(&words, declared, " \t\n");
    /* The last word is the parameter's name, if it has one. */
    for (size_t end = words.count; end > 0 && end + 2 > words.count; end--) {
        AUTO_BUF struct buf name = {0};
        for (size_t i = 0; i < end; i++)
            if (!text_equal(words.items[i], "const") &&
                !text_equal(words.items[i], "__grid_constant__"))
                buf_printf(&name, "%s%s", name.length ? " " : "", words.items[i]);
        struct dtype type;
        if (dtype_parse(buf_text(&name), &type) && type.lanes == 1) {
            *out = type.scalar;
            return true;
        }
    }
    return false;
}

/* Whether the kernel would read the bytes as something else. Zero is the same in every type, and
 * stands for a null pointer; narrow reals are often passed as their bits. */
static bool is_misread(const struct plan_arg *arg, const char *declaration) {
    static const unsigned char zeros[POINTER_BYTES];
    if (arg->type.lanes != 1 || arg->size_bytes < sizeof(float) ||
        memcmp(arg->bytes, zeros, arg->size_bytes) == 0)
        return false;
    enum scalar_type declared;
    if (declared_type(declaration, &declared))
        return scalar_is_real(declared) != scalar_is_real(arg->type.scalar);
    return strchr(declaration, '*') && !strpbrk(declaration, "(<");
}

bool plan_type_arg(struct plan_arg *arg, const char *declaration, struct error *err) {
    enum scalar_type declared;
    if (arg->untyped && declared_type(declaration, &declared)) {
        arg->untyped = false;
        return retype(arg, declared, err);
    }
    if (arg->untyped || arg->kind != ARG_SCALAR || !is_misread(arg, declaration))
        return true;
    error_set(err, ERROR_SPEC, "it is %s, but the kernel takes '%s' there",
              scalar_is_real(arg->type.scalar) ? "a real" : "an integer", declaration);
    return error_hint(err, "list 'args' in the kernel's order, with the kernel's types");
}

/* The type that an untyped scalar takes in a parameter of `bytes`. */
static bool fitting_type(struct value value, size_t bytes, enum scalar_type *out) {
    enum scalar_type first = value.kind == VALUE_REAL ? TYPE_F32 : TYPE_I8;
    enum scalar_type last = value.kind == VALUE_REAL ? TYPE_F64 : TYPE_U64;
    for (*out = first; *out <= last; ++*out)
        if (scalar_bytes(*out) == bytes &&
            (value.kind == VALUE_REAL || scalar_holds(*out, value.integer)))
            return true;
    return false;
}

static bool arg_fits(const struct plan_arg *arg, size_t bytes) {
    enum scalar_type type;
    if (arg->untyped)
        return fitting_type(arg->value, bytes, &type);
    return bytes == arg->size_bytes || (arg->kind == ARG_TENSORMAP && bytes == POINTER_BYTES);
}

static bool refuse_size(const struct plan_step *step, size_t index, size_t bytes,
                        struct error *err) {
    static const char *const kinds[] = {[ARG_SCALAR] = "a scalar",
                                        [ARG_BUFFER] = "a pointer",
                                        [ARG_STRUCT] = "a struct",
                                        [ARG_TENSORMAP] = "a tensormap"};
    const struct plan_arg *arg = &step->args[index];
    if (arg->untyped) {
        error_set(err, ERROR_SPEC,
                  "args: '%s' does not fit in the %zu bytes of parameter %zu of '%s'", arg->name,
                  bytes, index + 1, step->kernel);
        return error_hint(err, "give it a type, as in 'f16 = %s'", arg->name);
    }
    error_set(err, ERROR_SPEC, "args: '%s' is %s of %zu bytes, but parameter %zu of '%s' takes %zu",
              arg->name, kinds[arg->kind], arg->size_bytes, index + 1, step->kernel, bytes);
    return error_hint(err, "list 'args' in the kernel's order, with the kernel's types");
}

bool plan_check_args(const struct plan_step *step, const size_t *param_bytes, size_t count,
                     struct error *err) {
    if (count != step->arg_count) {
        error_set(err, ERROR_SPEC, "args: the spec gives %zu, but '%s' takes %zu argument%s",
                  step->arg_count, step->kernel, count, count == 1 ? "" : "s");
        return error_hint(err,
                          "list one entry in 'args' for each parameter, in the kernel's order");
    }
    for (size_t i = 0; i < count; i++)
        if (!arg_fits(&step->args[i], param_bytes[i]))
            return refuse_size(step, i, param_bytes[i], err);
    return true;
}

bool plan_fit_args(struct plan_step *step, const size_t *param_bytes, size_t count,
                   struct error *err) {
    if (!plan_check_args(step, param_bytes, count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct plan_arg *arg = &step->args[i];
        enum scalar_type type;
        if (arg->untyped && fitting_type(arg->value, param_bytes[i], &type) &&
            !retype(arg, type, err))
            return false;
    }
    return true;
}
