#include "model/problem/problem_files.h"

#include "model/problem/variant.h"

enum { MAX_NAMES_OF_A_FILE = 4096 };

void problem_kernels(const struct problem *problem, struct strings *into) {
    const struct parsed_step *step;
    for (size_t i = 0; i < problem->parts->variant_count; i++)
        for (size_t k = 0; (step = variant_step(&problem->parts->variants[i], k)); k++)
            strings_add_once(into, step->function);
}

bool config_advance(const struct problem *problem, uint64_t mask, struct config *config) {
    for (size_t i = 0; i < problem->param_count; i++) {
        if (!(mask >> i & 1))
            continue;
        if (++config->index[i] < problem->params[i].total)
            return true;
        config->index[i] = 0;
    }
    return false;
}

static bool add_names(const struct point *point, const struct parsed_fill *fill,
                      struct strings *into, struct error *err) {
    if (!fill || fill->kind != FILL_FILE)
        return true;
    struct expr_env env;
    point_env(point, &env);
    size_t count = 0;
    do {
        AUTO_BUF struct buf path = {0};
        if (++count > MAX_NAMES_OF_A_FILE)
            return error_set(err, ERROR_SPEC,
                             "its parameters select more than the limit of %d files",
                             MAX_NAMES_OF_A_FILE);
        if (!pattern_expand(&path, &fill->path, &env, SPELL_PLAIN, point->problem->language, err))
            return false;
        strings_add_once(into, buf_text(&path));
    } while (config_advance(point->problem, fill->path.reads.params, &env.config));
    return true;
}

bool problem_shape_files(const struct problem *problem, const json_t *shape, struct strings *into,
                         struct error *err) {
    const struct point point = {problem, shape};
    for (size_t i = 0; i < problem->parts->variant_count; i++) {
        const struct variant *variant = &problem->parts->variants[i];
        for (size_t k = 0; k < variant->buffer_count; k++)
            if (!add_names(&point, variant->buffers[k].fill, into, err) ||
                !add_names(&point, variant->buffers[k].expected, into, err))
                return error_wrap(err, "the file of '%s'", variant->buffers[k].name);
    }
    return true;
}

bool problem_data_files(const struct problem *problem, struct strings *into, struct error *err) {
    size_t index;
    const json_t *shape;
    json_array_foreach (problem->shapes, index, shape) {
        if (!problem_shape_files(problem, shape, into, err))
            return false;
    }
    return true;
}
