#include "support/specs.h"

#include "base/text.h"

#include <stdio.h>

static void set_if_absent(json_t *document, const char *key, const char *text) {
    if (!json_object_get(document, key))
        json_set_text(document, key, text);
}

struct yaml *yaml_of_spec(const char *spec) {
    struct yaml *yaml = NULL;
    struct error err = {0};
    assert_ok(yaml_read(spec, "spec", 1, YAML_STRICT, &yaml, &err), err);
    set_if_absent(yaml->root, "language", "cuda");
    set_if_absent(yaml->root, "source", "k.cu");
    set_if_absent(yaml->root, "kernel", "k");
    if (text_equal(json_get_text(yaml->root, "language", NULL), "cuda") &&
        !json_object_get(yaml->root, "grid")) {
        set_if_absent(yaml->root, "block", "1");
        set_if_absent(yaml->root, "grid", "1");
    }
    return yaml;
}

struct problem *problem_of_spec(const char *spec) {
    SCOPED(yaml) *yaml = yaml_of_spec(spec);
    struct problem *problem = NULL;
    struct error err = {0};
    assert_ok(problem_new(yaml->root, &problem, NULL, &err), err);
    return problem;
}

struct point point_in(const struct problem *problem, const char *config) {
    struct point point = {problem, json_array_get(problem->shapes, 0), {90, 132, 232448}};
    AUTO_JSON json_t *json = config ? test_json(config) : NULL;
    if (json)
        assert_true(config_from_json(problem, json, &point.config));
    return point;
}

struct plan *plan_in(const struct problem *problem, const char *config, enum plan_kind kind) {
    struct point point = point_in(problem, config);
    struct plan *plan = NULL;
    struct error err = {0};
    assert_ok(plan_new(&point, kind, &plan, &err), err);
    return plan;
}

const char *error_words(const struct error *err) {
    static char words[sizeof *err + 2];
    snprintf(words, sizeof words, "%s; %s", err->message, err->hint);
    return words;
}
