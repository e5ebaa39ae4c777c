/* Shapes beside the tuned one that the same binaries serve. */
#include "executor/native/native_parts.h"

#include "base/text.h"
#include "model/space/space.h"

enum { LEAST_SIZE = 16 }; /* a smaller number is likelier a choice than a size */

static bool are_equal_units(const struct plan_unit *a, const struct plan_unit *b) {
    bool equal = a->symbol_count == b->symbol_count && a->flags.count == b->flags.count;
    for (size_t i = 0; equal && i < a->symbol_count; i++)
        equal = text_equal(a->symbols[i].text, b->symbols[i].text);
    for (size_t i = 0; equal && i < a->flags.count; i++)
        equal = text_equal(a->flags.items[i], b->flags.items[i]);
    return equal;
}

static bool is_from_file(const struct fill *fill) {
    return fill && fill->kind == FILL_FILE;
}

static bool can_share_binary(const struct plan *tuned, const struct plan *nearby) {
    bool can = tuned->unit_count == nearby->unit_count;
    for (size_t i = 0; can && i < tuned->unit_count; i++)
        can = are_equal_units(&tuned->units[i], &nearby->units[i]);
    for (size_t i = 0; can && i < tuned->step_count; i++)
        can = text_equal(tuned->steps[i].kernel, nearby->steps[i].kernel);
    for (size_t i = 0; can && i < tuned->buffer_count; i++)
        can = !is_from_file(tuned->buffers[i].fill) && !is_from_file(tuned->buffers[i].expected);
    return can;
}

static bool serves(const struct bench *bench, const json_t *config, enum plan_kind kind,
                   const json_t *shape) {
    struct point point = bench->point;
    SCOPED(plan) *tuned = NULL;
    SCOPED(plan) *nearby = NULL;
    SCOPED(space) *space = NULL;
    struct error ignored;
    if (!config_from_json(point.problem, config, &point.config) ||
        !plan_new(&point, kind, &tuned, &ignored))
        return false;
    point.shape = shape;
    bool is_a_config = kind == PLAN_KERNEL || problem_default_is_reference(point.problem);
    return plan_new(&point, kind, &nearby, &ignored) && can_share_binary(tuned, nearby) &&
           space_new(point.problem, shape, point.device, &space, &ignored) &&
           (!is_a_config || space_contains(space, &point.config));
}

/* Each size in turn takes the other value, and keeps it if the spec allows. */
static json_t *vary_sizes(const struct bench *bench, const struct entrant *entrant,
                          json_int_t (*other_size)(json_int_t)) {
    json_t *shape = json_copy((json_t *)bench->point.shape), *value = NULL;
    const char *name = NULL;
    json_object_foreach ((json_t *)bench->point.shape, name, value) {
        json_int_t size = json_integer_value(value);
        if (size < LEAST_SIZE)
            continue;
        json_set_int(shape, name, other_size(size));
        if (!serves(bench, entrant->config, PLAN_KERNEL, shape) ||
            !serves(bench, entrant->reference, PLAN_REFERENCE, shape))
            json_object_set(shape, name, value);
    }
    return shape;
}

static json_int_t odd_size(json_int_t size) {
    return size - 1 - size % 2;
}

/* It stays a multiple of any likely tile, and long enough for several. */
static json_int_t smaller_size(json_int_t size) {
    for (int halvings = 0; halvings < 3 && size % 1024 == 0; halvings++)
        size /= 2;
    return size;
}

static json_int_t shortened_size(json_int_t size) {
    for (json_int_t tile = 64; size >= 1024 && tile <= 256; tile *= 2)
        if (size % tile)
            return tile + size % tile;
    return size;
}

json_t *nearby_shape(const struct bench *bench, const struct entrant *entrant, bool shortened) {
    AUTO_JSON json_t *shape = vary_sizes(bench, entrant, shortened ? shortened_size : odd_size);
    return json_equal(shape, bench->point.shape) ? NULL : TAKE(shape);
}

json_t *smaller_shape(const struct bench *bench, const struct entrant *entrant) {
    return vary_sizes(bench, entrant, smaller_size);
}
