/* What is hashed is a stored format: a change here makes every cache miss. Folders count only where
 * they tell headers of one name apart. */
#include "model/problem/identity.h"

#include "base/fs.h"
#include "base/text.h"
#include "model/problem/canonical.h"
#include "model/problem/problem_files.h"
#include "model/problem/variant.h"

#include <string.h>

enum { IDENTITY_VERSION = 1 };

static void reach(const struct problem *problem, const char *path, json_t *reached) {
    if (!path || json_object_get(reached, path))
        return;
    json_set_bool(reached, path, true);
    const json_t *file = json_object_get(json_object_get(problem->document, "files"), path);
    const json_t *included;
    size_t index;
    json_array_foreach (json_object_get(file, "includes"), index, included) {
        reach(problem, json_string_value(included), reached);
    }
}

/* The paths of the code that nothing but the reference uses. */
static json_t *reference_files(const struct problem *problem) {
    json_t *reference = json_object();
    AUTO_JSON json_t *tuned = json_object();
    bool forces_headers = false;
    for (size_t i = 0; i < problem->parts->variant_count; i++) {
        const struct variant *variant = &problem->parts->variants[i];
        AUTO_JSON json_t *flags = describe_flags(variant);
        AUTO_FREE char *options = json_canonical(flags);
        forces_headers |= strstr(variant->prelude, "include") || strstr(options, "include");
        for (size_t k = 0; k < variant->steps.count; k++)
            reach(problem, variant->steps.items[k].source, tuned);
        for (size_t k = 0; k < variant->reference.count; k++)
            reach(problem, variant->reference.items[k].source, reference);
    }
    /* What a prelude or a flag includes is not listed, and could be any of these. */
    if (forces_headers)
        json_object_clear(reference);
    const char *path;
    const json_t *node;
    json_object_foreach (tuned, path, node) {
        json_object_del(reference, path);
    }
    return reference;
}

static json_t *sorted_array(struct strings *texts) {
    strings_sort(texts);
    return strings_to_json(texts);
}

/* How many files of code bear each name. */
static json_t *count_names(const struct problem *problem) {
    json_t *counts = json_object();
    const char *path;
    const json_t *file;
    json_object_foreach (json_object_get(problem->document, "files"), path, file) {
        if (json_object_get(file, "code") && !text_equal(path, problem->source))
            json_set_int(counts, path_name(path), json_get_int(counts, path_name(path), 0) + 1);
    }
    return counts;
}

static json_t *describe_code(const struct problem *problem, bool of_reference) {
    AUTO_JSON json_t *reference = reference_files(problem), *names = count_names(problem);
    AUTO_STRINGS struct strings files = {0};
    const char *path;
    const json_t *file;
    json_object_foreach (json_object_get(problem->document, "files"), path, file) {
        const char *code = json_get_text(file, "code", NULL);
        bool is_unique = json_get_int(names, path_name(path), 0) == 1;
        if (code && !text_equal(path, problem->source) &&
            (json_object_get(reference, path) != NULL) == of_reference)
            strings_adopt(&files, xprintf("%s %s", is_unique ? path_name(path) : path, code));
    }
    return sorted_array(&files);
}

static void list_flags(const struct variant *variant, struct strings *into) {
    AUTO_JSON json_t *flags = describe_flags(variant);
    strings_add_json(into, flags);
}

/* A parameter's value may be the whole option. */
static bool names_target(const struct problem *problem, const struct variant *variant) {
    AUTO_STRINGS struct strings words = {0};
    list_flags(variant, &words);
    for (size_t i = 0; i < variant->flag_count; i++)
        for (size_t k = 0; k < problem->param_count; k++)
            for (size_t v = 0;
                 variant->flags[i].reads.params >> k & 1 && v < problem->params[k].total; v++)
                strings_split(&words, problem->params[k].texts[v], " \t\n");
    return problem->language == LANGUAGE_CUDA && cuda_flags_name_target(&words);
}

/* Whether every build is for the device's default target, or else impossible. */
static bool names_only_defaults(const struct problem *problem, struct strings *flags) {
    if (problem->language != LANGUAGE_CUDA || problem->parts->variant_count != 1)
        return false;
    list_flags(problem->parts->variants, flags);
    return cuda_flags_name_only_defaults(flags);
}

bool identity_covers_device(const struct problem *problem, int arch) {
    AUTO_STRINGS struct strings flags = {0};
    struct cuda_target target;
    struct error ignored;
    return !names_only_defaults(problem, &flags) ||
           cuda_target_choose(&flags, arch, &target, &ignored);
}

json_t *spec_identity(const struct problem *problem) {
    json_t *variants = json_object();
    for (size_t i = 0; i < problem->parts->variant_count; i++) {
        const struct variant *variant = &problem->parts->variants[i];
        json_t *entry =
            json_pack("{so so so so}", "params", describe_params(problem, (int)i), "flags",
                      describe_flags(variant), "buffers", describe_buffers(problem, variant),
                      "steps", describe_steps(problem, variant, variant->steps));
        AUTO_JSON json_t *folders = describe_rival_folders(problem, variant);
        if (json_array_size(folders))
            json_object_set(entry, "folders", folders);
        /* Records without this mark were built for the default target, whatever the flags said. */
        AUTO_STRINGS struct strings flags = {0};
        if (names_target(problem, variant) && !names_only_defaults(problem, &flags))
            json_set_bool(entry, "own_target", true);
        json_object_set_new(variants, variant->name ? variant->name : "", entry);
    }
    json_t *identity = json_pack(
        "{si si si ss so ss so so ss so}", "version", IDENTITY_VERSION, "fill_version",
        FILL_VERSION, "timing_version", TIMING_VERSION, "language",
        problem->language == LANGUAGE_C ? "c" : "cuda", "kernel", json_text(problem->name),
        "source", describe_file(problem, problem->source, "code"), "headers",
        describe_code(problem, false), "prelude", json_text(problem->parts->variants[0].prelude),
        "l2", problem->cold_l2 ? "cold" : "warm", "variants", variants);
    if (problem->sm_percent > 0)
        json_set_real(identity, "sm_share", problem->sm_percent);
    return identity;
}

static const char *variant_name(const struct problem *problem, int variant) {
    return variant < 0 ? "" : problem->params[0].texts[variant];
}

static json_t *describe_values(const struct problem *problem, size_t index) {
    const struct problem_parts *parts = problem->parts;
    const struct param *param = &problem->params[index];
    AUTO_STRINGS struct strings searched = {0};
    for (size_t i = 0; i < param->count; i++)
        strings_add(&searched, param->texts[i]);
    /* The default follows from the order written, wherever the spec leaves it open. */
    json_t *preferred = json_array();
    bool is_fixed = parts->default_params >> index & 1;
    for (size_t i = 0; i < (is_fixed ? 1 : parts->written_count[index]); i++) {
        size_t at = is_fixed ? parts->default_config.index[index] : parts->written_order[index][i];
        json_array_append_new(preferred, json_text(param->texts[at]));
    }
    return json_pack("[ssoo]", variant_name(problem, param->variant), param->name,
                     sorted_array(&searched), preferred);
}

/* A result names its objective, but the name of a metric does not say what was ranked. */
static void add_aim_formulas(const struct problem *problem, json_t *space) {
    for (size_t i = 0; i < problem->parts->variant_count; i++) {
        const struct variant *variant = &problem->parts->variants[i];
        struct buf text = {0};
        for (size_t k = 0; k < variant->metric_count; k++)
            if (text_equal(variant->metrics[k].name, problem->aim_metric))
                expr_format(&text, variant->metrics[k].expr);
        json_array_append_new(space, json_take_text(&text));
    }
}

struct digest spec_space_digest(const struct problem *problem) {
    AUTO_JSON json_t *space = json_array();
    for (size_t i = 0; i < problem->param_count; i++)
        json_array_append_new(space, describe_values(problem, i));
    for (size_t i = 0; i < problem->parts->rule_count; i++) {
        const struct rule *rule = &problem->parts->rules[i];
        struct buf text = {0};
        buf_printf(&text, "%s: ", variant_name(problem, rule->variant));
        expr_format(&text, rule->expr);
        json_array_append_new(space, json_take_text(&text));
    }
    if (problem->aim_metric)
        add_aim_formulas(problem, space);
    return json_digest(space);
}

static json_t *describe_data(const struct point *point) {
    AUTO_STRINGS struct strings paths = {0}, files = {0};
    struct error err;
    if (!problem_shape_files(point->problem, point->shape, &paths, &err))
        strings_add(&files, err.message);
    for (size_t i = 0; i < paths.count; i++)
        strings_adopt(&files, xprintf("%s %s", path_name(paths.items[i]),
                                      describe_file(point->problem, paths.items[i], "sha256")));
    return sorted_array(&files);
}

struct digest spec_verdict(const struct point *default_point) {
    static const char *const kinds[] = {"off", "default", "kernel", "host", "files"};
    const struct problem *problem = default_point->problem;
    const struct verify_rules *rules = &problem->verify;
    const struct variant *variant = variant_of(problem, &default_point->config);
    AUTO_STRINGS struct strings per = {0};
    for (size_t i = 0; i < problem->param_count; i++)
        if (rules->per >> i & 1)
            strings_add(&per, problem->params[i].name);
    AUTO_JSON json_t *verdict = json_pack(
        "{ss so so so so so}", "kind", kinds[rules->kind], "per", sorted_array(&per), "steps",
        describe_steps(problem, variant, variant->reference), "code", describe_code(problem, true),
        "outputs", describe_outputs(problem, variant), "data", describe_data(default_point));
    json_set_real(verdict, "rtol", rules->rtol);
    json_set_real(verdict, "atol", rules->atol);
    json_set_int(verdict, "mismatches", rules->mismatches);
    if (rules->waived)
        json_object_set_new(verdict, "waive", audit_checks_to_json(rules->waived));
    if (rules->trusts_reference)
        json_set_bool(verdict, "trust", true);
    if (problem_default_is_reference(problem))
        json_object_set_new(verdict, "default", config_to_json(problem, &default_point->config));
    return json_digest(verdict);
}
