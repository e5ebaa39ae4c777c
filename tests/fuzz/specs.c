/* What both a native spec and a T1 problem go through once they are read. */
#include "fuzz.h"

#include "model/plan/plan.h"
#include "model/problem/identity.h"
#include "model/space/space.h"

static void exercise_point(const struct point *point) {
    static const enum plan_kind kinds[] = {PLAN_KERNEL, PLAN_REFERENCE};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        SCOPED(plan) *plan = NULL;
        struct error err = {0};
        if (plan_new(point, kinds[i], &plan, &err))
            plan_launch_digest(plan);
        else
            check_refusal(&err);
    }
    json_decref(problem_metrics(point, 1.5));
    AUTO_JSON json_t *written = config_to_json(point->problem, &point->config);
    struct config read;
    assert_true(config_from_json(point->problem, written, &read));
    assert_memory_equal(&read, &point->config, sizeof read);
}

/* Counting a large space is bounded, but would take all of the fuzzer's time. */
static bool is_small(const struct problem *problem) {
    double product = 1;
    for (size_t i = 0; i < problem->param_count; i++)
        product *= (double)problem->params[i].total;
    return product <= 5000;
}

static void exercise_space(const struct problem *problem) {
    SCOPED(space) *space = NULL;
    struct error err = {0};
    const struct device_traits device = {90, 132, 232448};
    if (!space_new(problem, json_array_get(problem->shapes, 0), device, &space, &err)) {
        check_refusal(&err);
        return;
    }
    struct config config;
    if (space_default(space, &config)) {
        struct point point = space_point(space, &config);
        identity_verdict(&point);
        exercise_point(&point);
    }
    if (!is_small(problem))
        return;
    struct rng rng = {1};
    bool has_any = space_size(space, NULL) > 0;
    assert_int_equal(has_any, !space_why_empty(space));
    assert_int_equal(has_any, space_first(space, &config));
    assert_int_equal(has_any, space_draw(space, ANY_VARIANT, &rng, &config));
    if (has_any) {
        assert_true(space_contains(space, &config));
        struct point point = space_point(space, &config);
        exercise_point(&point);
    }
}

/* A host gets the document as text, and must make the same problem of it. */
static void check_host_agrees(const struct problem *problem) {
    AUTO_BUF struct buf text = {0};
    json_append_line(&text, problem->document);
    AUTO_JSON json_t *document = json_loads(buf_text(&text), 0, NULL);
    assert_non_null(document);
    SCOPED(problem) *again = NULL;
    struct error err = {0};
    assert_ok(problem_new(document, &again, NULL, &err), err);
    AUTO_JSON json_t *here = identity_problem(problem), *there = identity_problem(again);
    assert_string_equal(json_digest(here).hex, json_digest(there).hex);
    assert_string_equal(identity_space(problem).hex, identity_space(again).hex);
}

void exercise_specs(const char *path) {
    AUTO_SPECS struct spec_list specs = {0};
    struct error err = {0};
    if (!spec_load(&(struct spec_request){.path = path}, &specs, &err)) {
        check_refusal(&err);
        assert_int_equal(specs.count, 0);
    }
    for (size_t i = 0; i < specs.count; i++) {
        check_host_agrees(specs.items[i].problem);
        exercise_space(specs.items[i].problem);
    }
}
