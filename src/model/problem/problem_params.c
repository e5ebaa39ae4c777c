/* `params`, the parameter that picks a variant, --param and `default`. */
#include "model/problem/problem_reader.h"

bool reader_param(struct spec_reader *reader, const char *name, int variant, size_t *out) {
    int found = problem_find_param(reader->problem, name, variant);
    if (found >= 0) {
        *out = found;
        return true;
    }
    struct nearest nearest = {.typed = name};
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < reader->problem->param_count; i++) {
        nearest_offer(&nearest, reader->problem->params[i].name);
        strings_add_once(&names, reader->problem->params[i].name);
    }
    reader_describe_unknown(reader, "parameter", nearest);
    if (nearest.best)
        return false;
    AUTO_FREE char *known = strings_join(&names, ", ");
    return names.count ? reader_hint(reader, "the spec's parameters are %s", known)
                       : reader_hint(reader, "list it under 'params' in the spec");
}

static size_t index_of(const struct value *values, size_t count, struct value value) {
    size_t index = 0;
    while (index < count && !value_alike(values[index], value))
        index++;
    return index;
}

/* Finds a value among the first `among`, or adds it after all the others. */
static bool place_value(struct spec_reader *reader, struct param *param, size_t among,
                        const struct value_list *list, size_t i, uint16_t *index) {
    size_t found = index_of(param->values, among, list->values[i]);
    if (found == among) {
        if (param->total == MAX_PARAM_VALUES)
            return reader_fail(reader, NULL, "it has more than the limit of %d values",
                               MAX_PARAM_VALUES);
        found = param->total++;
        param->values[found] = list->values[i];
        param->texts[found] = list->texts[i];
    }
    *index = (uint16_t)found;
    return true;
}

static bool add_param(struct spec_reader *reader, struct param head,
                      const struct value_list *written) {
    struct problem *problem = reader->problem;
    if (!reader_within(reader, NULL, problem->param_count + 1, MAX_PARAMS, "parameters"))
        return false;
    const json_t *chosen = reader_get(reader_get(problem->document, "searched"), head.name);
    struct value_list searched = {0};
    if (chosen && !read_values(reader, chosen, true, &searched))
        return reader_blame(reader, chosen);

    size_t at = problem->param_count++, room = searched.count + written->count + 1;
    struct param *param = &problem->params[at];
    *param = head;
    param->values = ARENA_NEW(reader->arena, struct value, room);
    param->texts = ARENA_NEW(reader->arena, const char *, room);
    uint16_t *order = ARENA_NEW(reader->arena, uint16_t, room);
    reader->parts->written_order[at] = order;
    reader->parts->written_count[at] = written->count;
    for (size_t i = 0; i < searched.count; i++)
        if (!place_value(reader, param, 0, &searched, i, &order[0]))
            return false;
    AUTO_FREE bool *is_written = xcalloc(room, sizeof *is_written);
    for (size_t i = 0; i < written->count; i++) {
        if (!place_value(reader, param, searched.count, written, i, &order[i]))
            return false;
        is_written[order[i]] = true;
        problem->narrowed |= chosen && order[i] >= searched.count;
        /* --param X=2 means the spec's 2.0, or it would change the default's code. */
        param->values[order[i]] = written->values[i];
        param->texts[order[i]] = written->texts[i];
    }
    for (size_t i = 0, next = written->count; i < searched.count; i++)
        if (!is_written[i])
            order[next++] = (uint16_t)i;
    order[param->total] = (uint16_t)param->total; /* for a default that is not in the list */
    param->count = chosen ? searched.count : written->count;
    return true;
}

static bool check_param_name(struct spec_reader *reader, const char *name, int variant) {
    int earlier = problem_find_param(reader->problem, name, variant);
    if (earlier >= 0 && reader->problem->params[earlier].variant < 0) {
        reader_fail(reader, NULL, "'%s' is already a parameter of every variant", name);
        return reader_hint(reader, "give each variant its own list, or narrow it with 'require'");
    }
    for (size_t i = 0; i < reader->parts->shape_name_count; i++) {
        if (!text_equal(reader->parts->shape_names[i], name))
            continue;
        reader_fail(reader, NULL, "'%s' is also a shape variable", name);
        return reader_hint(reader, "rename one of the two");
    }
    return reader_name(reader, name);
}

static bool read_param(struct spec_reader *reader, const char *name, const json_t *node,
                       int variant) {
    static const char *const keys[] = {"values", "as", NULL};
    static const char *const uses[] = {
        [USE_MACRO] = "macro", [USE_CONSTEXPR] = "constexpr", [USE_LAUNCH] = "launch", NULL};
    if (!check_param_name(reader, name, variant) ||
        (json_is_object(node) && !reader_mapping(reader, node, keys)))
        return false;
    const json_t *as = reader_get(node, "as");
    const char *text = NULL;
    size_t use = USE_MACRO;
    if (as && !(reader_text(reader, as, &text) && reader_choice(reader, "'as'", text, uses, &use)))
        return reader_blame(reader, as);
    struct value_list values;
    if (!read_values(reader, json_is_object(node) ? reader_get(node, "values") : node, true,
                     &values) ||
        !add_param(reader, (struct param){name, use, variant}, &values))
        return false;
    reader->explicit_uses |= (uint64_t)(as != NULL) << (reader->problem->param_count - 1);
    return true;
}

static bool read_param_list(struct spec_reader *reader, const json_t *layer, int variant) {
    const json_t *params = reader_get(layer, "params"), *node;
    if (!reader_mapping(reader, params, NULL))
        return reader_wrap(reader, params, "params");
    const char *name;
    reader_foreach(params, name, node) {
        if (!read_param(reader, name, node, variant))
            return reader_wrap(reader, node, "params.%s", name) || reader_blame(reader, params);
    }
    return true;
}

static bool refuse_variant(struct spec_reader *reader, const char *typed) {
    struct nearest nearest = {.typed = typed};
    reader_offer_keys(&nearest, reader_get(reader->problem->document, "variants"));
    return reader_unknown(reader, "variant", nearest);
}

static bool add_variant_param(struct spec_reader *reader, const json_t *variants) {
    enum { MAX_VARIANTS = 256 };
    size_t count = json_object_size(variants);
    if (!count)
        return reader_fail(reader, variants, "there must be from 1 to %d", MAX_VARIANTS);
    if (!reader_within(reader, variants, count, MAX_VARIANTS, "variants"))
        return false;
    struct value_list names = {ARENA_NEW(reader->arena, struct value, count),
                               ARENA_NEW(reader->arena, const char *, count)};
    const char *name;
    const json_t *node;
    reader_foreach(variants, name, node) {
        if (value_of_text(name).kind != VALUE_TOKEN)
            return reader_fail(reader, node, "'%s' cannot be a name", name);
        map_put_text(&reader->tokens, name, 0);
        names.texts[names.count] = name;
        names.values[names.count++] = value_of_token(name);
    }
    if (!add_param(reader, (struct param){"variant", USE_VARIANT, -1}, &names))
        return false;
    const struct param *param = &reader->problem->params[0];
    if (param->total == count)
        return true;
    return refuse_variant(reader, param->texts[reader->parts->written_order[0][count]]);
}

static bool read_variant_params(struct spec_reader *reader, const json_t *variants) {
    static const char *const keys[] = {"kernel",  "source", "params", "let",     "defines",
                                       "require", "block",  "grid",   "cluster", "shared",
                                       "flags",   "args",   "steps",  NULL};
    const char *name;
    const json_t *node;
    size_t written = 0;
    reader_foreach(variants, name, node) {
        if (!reader_mapping(reader, node, keys) ||
            !read_param_list(reader, node, reader->parts->written_order[0][written++]))
            return reader_wrap(reader, node, "variants.%s", name);
    }
    return true;
}

static bool fix_default(struct spec_reader *reader, const char *name, const json_t *node) {
    struct problem_parts *parts = reader->parts;
    uint16_t *variant = &parts->default_config.index[0];
    size_t at = 0;
    struct value_list value;
    bool has_variant = problem_has_variants(reader->problem) && parts->default_params & 1;
    if (!reader_param(reader, name, has_variant ? *variant : -1, &at) ||
        !read_values(reader, node, true, &value))
        return false;
    struct param *param = &reader->problem->params[at];
    if (value.count != 1)
        return reader_fail(reader, node, "expected one value, not %zu", value.count);
    if (param->use == USE_VARIANT &&
        index_of(param->values, param->total, value.values[0]) == param->total)
        return refuse_variant(reader, value.texts[0]);
    if (param->variant >= 0 && has_variant && param->variant != *variant)
        return reader_fail(reader, node, "it is not a parameter of the variant '%s'",
                           reader->problem->params[0].texts[*variant]);
    if (param->variant >= 0) {
        *variant = (uint16_t)param->variant;
        parts->default_params |= 1;
    }
    parts->default_params |= UINT64_C(1) << at;
    return place_value(reader, param, param->total, &value, 0, &parts->default_config.index[at]);
}

static bool read_default(struct spec_reader *reader) {
    const json_t *fixed = reader_get(reader->problem->document, "default"), *node;
    if (!reader_mapping(reader, fixed, NULL))
        return reader_wrap(reader, fixed, "default");
    /* The variant goes first, as it decides whose parameters the other names mean. */
    node = reader_get(fixed, "variant");
    if (node && !fix_default(reader, "variant", node))
        return reader_wrap(reader, node, "default");
    const char *name;
    reader_foreach(fixed, name, node) {
        if (!fix_default(reader, name, node))
            return reader_wrap(reader, node, "default.%s", name) || reader_blame(reader, fixed);
    }
    return true;
}

bool read_params(struct spec_reader *reader) {
    const json_t *document = reader->problem->document,
                 *variants = reader_get(document, "variants");
    reader->problem->narrowed = json_get_bool(document, "narrowed");
    reader->problem->params = ARENA_NEW(reader->arena, struct param, MAX_PARAMS);
    if (variants &&
        !(reader_mapping(reader, variants, NULL) && add_variant_param(reader, variants)))
        return reader_wrap(reader, variants, "variants");
    if (!read_param_list(reader, document, -1) || !read_variant_params(reader, variants))
        return false;
    const char *name;
    const json_t *node;
    size_t at = 0;
    reader_foreach(reader_get(document, "searched"), name, node) {
        if (!reader_param(reader, name, -1, &at))
            return reader_blame(reader, node);
    }
    return read_default(reader);
}
