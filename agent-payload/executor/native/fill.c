#include "executor/native/fill.h"

#include "base/fs.h"
#include "base/map.h"
#include "executor/native/native.h"
#include "model/expr/draw.h"
#include "model/problem/problem_parts.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

enum { BATCH = 512, SCALARS_PER_THREAD = 1 << 18, MAX_THREADS = 32 };

/* A function whose last argument is a scalar's width is compiled once for each width, so that it
 * copies scalars with plain loads and stores. */
#define PER_WIDTH static inline __attribute__((always_inline))
#define CALL_PER_WIDTH(bytes, function, ...)                                                       \
    ((bytes) == 1   ? function(__VA_ARGS__, 1)                                                     \
     : (bytes) == 2 ? function(__VA_ARGS__, 2)                                                     \
     : (bytes) == 4 ? function(__VA_ARGS__, 4)                                                     \
                    : function(__VA_ARGS__, 8))

/* A fill that is one random call with fixed arguments, or a constant, needs no expression. */
struct source {
    enum expr_op op; /* EXPR_UNIFORM, EXPR_NORMAL, EXPR_RANDINT or EXPR_CONSTANT */
    struct value a, b;
    const struct expr *expr; /* if not NULL, it is evaluated for each element instead */
};

/* One thread's part of a buffer, counted in scalars. */
struct fill_part {
    const struct plan *plan;
    void *const *contents;
    struct source source;
    struct expr_env env;
    enum scalar_type type;
    char *into;
    size_t first, end;
    bool filled;
    struct error err;
};

static size_t scalar_count(const struct plan_buffer *buffer) {
    return buffer->count * buffer->type.lanes;
}

static bool read_element(const void *context, size_t index, int64_t at, struct value *out,
                         struct error *err) {
    const struct fill_part *part = context;
    const struct plan_buffer *buffer = &part->plan->buffers[index];
    enum scalar_type type = buffer->type.scalar;
    if (at < 0 || (size_t)at >= scalar_count(buffer))
        return error_set(err, ERROR_SPEC, "%s[%lld] is outside its %zu elements", buffer->name,
                         (long long)at, scalar_count(buffer));
    const char *from = (const char *)part->contents[index] + at * scalar_bytes(type);
    *out = scalar_is_real(type) ? value_of_real(scalar_load(type, from))
                                : value_of_int(scalar_load_integer(type, from));
    return true;
}

/* As NumPy's astype(): an integer type drops a fraction, and keeps an integer's low bits. */
static bool store_value(enum scalar_type type, struct value value, void *into, struct error *err) {
    if (value.kind == VALUE_TOKEN)
        return error_set(err, ERROR_SPEC, "the token '%s' is not a number", value.token);
    if (value.kind != VALUE_REAL)
        scalar_store_integer(type, value.integer, into);
    else
        scalar_store(
            type, scalar_is_real(type) || type == TYPE_BOOL ? value.real : trunc(value.real), into);
    return true;
}

static bool evaluate_each(struct fill_part *part) {
    size_t bytes = scalar_bytes(part->type);
    part->env.element.read = read_element;
    part->env.element.context = part;
    for (size_t i = part->first; i < part->end; i++) {
        struct value value;
        part->env.element.index = (int64_t)i;
        if (!expr_eval(part->source.expr, &part->env, &value, &part->err) ||
            !store_value(part->type, value, part->into + i * bytes, &part->err))
            return error_wrap(&part->err, "at i = %zu", i);
    }
    return true;
}

static bool repeat_constant(struct fill_part *part) {
    size_t bytes = scalar_bytes(part->type), total = (part->end - part->first) * bytes;
    char *start = part->into + part->first * bytes;
    if (!store_value(part->type, part->source.a, start, &part->err))
        return false;
    /* The pattern doubles until it is long enough to copy fast, and stays in the cache. */
    for (size_t done = bytes, length; done < total; done += length) {
        length = MIN(MIN(done, total - done), 16384);
        memcpy(start + done, start, length);
    }
    return true;
}

static void draw_reals(const struct fill_part *part, uint64_t stream, size_t first, size_t count) {
    const struct source *source = &part->source;
    double numbers[BATCH], a = value_as_real(source->a), b = value_as_real(source->b);
    if (source->op == EXPR_NORMAL)
        draw_normals(stream, first, count, a, b, numbers);
    else if (source->op == EXPR_UNIFORM)
        for (size_t i = 0; i < count; i++)
            numbers[i] = draw_uniform(draw_bits(stream, first + i), a, b);
    else
        for (size_t i = 0; i < count; i++)
            numbers[i] = (double)draw_integer(draw_bits(stream, first + i), source->a.integer,
                                              source->b.integer);
    scalar_store_many(part->type, numbers, count, part->into + first * scalar_bytes(part->type));
}

PER_WIDTH void draw_integers(const struct fill_part *part, uint64_t stream, size_t bytes) {
    int64_t low = part->source.a.integer, high = part->source.b.integer;
    char *into = part->into;
    for (size_t i = part->first, end = part->end; i < end; i++)
        memcpy(into + i * bytes, &(int64_t){draw_integer(draw_bits(stream, i), low, high)}, bytes);
}

static void draw_all(const struct fill_part *part) {
    uint64_t stream = draw_stream(part->env.element.seed, 0);
    size_t bytes = scalar_bytes(part->type);
    if (scalar_is_real(part->type) || part->type == TYPE_BOOL)
        for (size_t first = part->first; first < part->end; first += BATCH)
            draw_reals(part, stream, first, MIN(part->end - first, BATCH));
    else
        CALL_PER_WIDTH(bytes, draw_integers, part, stream);
}

static void *fill_share(void *argument) {
    struct fill_part *part = argument;
    part->filled = true;
    if (part->source.expr)
        part->filled = evaluate_each(part);
    else if (part->source.op == EXPR_CONSTANT)
        part->filled = repeat_constant(part);
    else
        draw_all(part);
    return NULL;
}

/* Small, so that sums and products seldom overflow. */
static struct source default_source(enum scalar_type type) {
    if (scalar_is_real(type))
        return (struct source){EXPR_UNIFORM, value_of_int(-1), value_of_int(1)};
    return (struct source){EXPR_RANDINT, value_of_int(0),
                           value_of_int(type == TYPE_BOOL ? 2 : 100)};
}

/* Where the short way does not apply, or would fail, the expression is evaluated and says why. */
static struct source choose_source(const struct expr *expr, enum scalar_type type,
                                   const struct expr_env *env) {
    struct source each = {.expr = expr}, plain = {expr->op};
    struct error ignored;
    if (!expr->reads.element) {
        plain.op = EXPR_CONSTANT;
        return expr_eval(expr, env, &plain.a, &ignored) ? plain : each;
    }
    bool is_real_draw = expr->op == EXPR_UNIFORM || expr->op == EXPR_NORMAL;
    if (!(expr->op == EXPR_RANDINT || (is_real_draw && scalar_is_real(type))) ||
        expr->operands[0]->reads.element || expr->operands[1]->reads.element ||
        !expr_eval(expr->operands[0], env, &plain.a, &ignored) ||
        !expr_eval(expr->operands[1], env, &plain.b, &ignored))
        return each;
    if (is_real_draw)
        return plain.a.kind != VALUE_TOKEN && plain.b.kind != VALUE_TOKEN ? plain : each;
    bool is_range =
        plain.a.kind == VALUE_INT && plain.b.kind == VALUE_INT && plain.a.integer < plain.b.integer;
    return is_range ? plain : each;
}

static size_t most_threads = SIZE_MAX;

void fill_limit_threads(size_t most) {
    most_threads = most;
}

static size_t thread_count(size_t scalars) {
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    cores = MIN(cores, most_threads);
    return MAX(MIN(MIN(cores, MAX_THREADS), scalars / SCALARS_PER_THREAD), 1);
}

static bool run_parts(const struct fill_part *whole, struct error *err) {
    size_t count = thread_count(whole->end);
    AUTO_FREE struct fill_part *parts = xcalloc(count, sizeof *parts);
    pthread_t threads[MAX_THREADS];
    bool started[MAX_THREADS] = {0};
    for (size_t i = 0; i < count; i++) {
        parts[i] = *whole;
        parts[i].first = whole->end * i / count;
        parts[i].end = whole->end * (i + 1) / count;
        started[i] = i + 1 < count && pthread_create(&threads[i], NULL, fill_share, &parts[i]) == 0;
        if (!started[i])
            fill_share(&parts[i]);
    }
    bool filled = true;
    for (size_t i = 0; i < count; i++) {
        if (started[i])
            pthread_join(threads[i], NULL);
        if (filled && !parts[i].filled) {
            *err = parts[i].err;
            filled = false;
        }
    }
    return filled;
}

static bool generate(const struct plan *plan, const struct plan_buffer *buffer,
                     const struct fill *fill, void *const *contents, void *into,
                     struct error *err) {
    struct fill_part whole = {plan, contents, .type = buffer->type.scalar, .into = into,
                              .end = scalar_count(buffer)};
    point_env(&plan->point, &whole.env);
    whole.env.element.seed = map_hash(buffer->name, strlen(buffer->name));
    whole.source = fill->kind == FILL_RANDOM ? default_source(whole.type)
                                             : choose_source(fill->expr, whole.type, &whole.env);
    return run_parts(&whole, err);
}

/* One pass of a radix sort, by a byte of a key that orders as the numbers do, and that puts -0 and
 * NaNs in the same place on every host. */
PER_WIDTH void sort_by_byte(const struct plan_buffer *buffer, size_t digit, const char *from,
                            char *to, size_t bytes) {
    enum scalar_type type = buffer->type.scalar;
    bool is_real = scalar_is_real(type), is_signed = is_real || scalar_holds(type, -1);
    unsigned flip = is_signed && digit == bytes - 1 ? 0x80 : 0;
    const unsigned flips[] = {flip, is_real ? 0xff : flip}; /* by the sign bit */
    const unsigned char *first = (const unsigned char *)from, *end = first + buffer->size_bytes;
    size_t starts[257] = {0};
    for (const unsigned char *at = first; at < end; at += bytes)
        starts[(at[digit] ^ flips[at[bytes - 1] >> 7]) + 1]++;
    for (size_t i = 1; i < ARRAY_LEN(starts); i++)
        starts[i] += starts[i - 1];
    for (const unsigned char *at = first; at < end; at += bytes)
        memcpy(to + starts[at[digit] ^ flips[at[bytes - 1] >> 7]]++ * bytes, at, bytes);
}

static bool sort_scalars(const struct plan_buffer *buffer, char *content, struct error *err) {
    size_t bytes = scalar_bytes(buffer->type.scalar);
    AUTO_FREE char *spare = malloc(buffer->size_bytes);
    if (!spare)
        return error_errno(err, "cannot sort it");
    for (size_t digit = 0; digit < bytes; digit++)
        CALL_PER_WIDTH(bytes, sort_by_byte, buffer, digit, digit % 2 ? spare : content,
                       digit % 2 ? content : spare);
    if (bytes % 2)
        memcpy(content, spare, buffer->size_bytes);
    return true;
}

static bool apply(const struct plan *plan, const struct plan_buffer *buffer,
                  const struct fill *fill, void *const *contents, const char *root, void *into,
                  struct error *err) {
    AUTO_FREE char *path = fill->path ? path_join(root, fill->path) : NULL;
    if (fill->kind == FILL_COPY)
        memcpy(into, contents[__builtin_ctzll(fill->needs)], buffer->size_bytes);
    else if (fill->kind == FILL_BYTES)
        memcpy(into, fill->bytes, buffer->size_bytes);
    else if (path ? !fill_from_file(buffer, path, into, err)
                  : !generate(plan, buffer, fill, contents, into, err))
        return false;
    return !fill->sorted || sort_scalars(buffer, into, err);
}

uint64_t fill_needs(const struct plan *plan, size_t index) {
    return plan->buffers[index].fill ? plan->buffers[index].fill->needs : 0;
}

bool fill_buffer(const struct plan *plan, size_t index, void *const *contents, const char *root,
                 struct error *err) {
    const struct plan_buffer *buffer = &plan->buffers[index];
    if (!buffer->fill) {
        memset(contents[index], 0, buffer->size_bytes);
        return true;
    }
    return apply(plan, buffer, buffer->fill, contents, root, contents[index], err) ||
           error_wrap(err, "cannot fill '%s'", buffer->name);
}

uint64_t fill_expected_needs(const struct plan *plan, size_t index) {
    return plan->buffers[index].expected->needs;
}

bool fill_expected(const struct plan *plan, size_t index, void *const *contents, const char *root,
                   void *into, struct error *err) {
    const struct plan_buffer *buffer = &plan->buffers[index];
    return apply(plan, buffer, buffer->expected, contents, root, into, err) ||
           error_wrap(err, "verify: cannot get the expected '%s'", buffer->name);
}
