/* A problem's parsed expressions, for the code in src/model that evaluates them. */
#pragma once

#include "model/expr/expr.h"
#include "model/problem/problem.h"

/* An entry of `require`. They are kept in the order in which they must be checked. */
struct rule {
    const char *text;
    int variant; /* it holds only where parameter 0 has this index; -1: everywhere */
    const struct expr *expr;
    uint64_t params; /* bit i: it reads parameter i, directly or through `let` and `defines` */
};

struct problem_parts {
    struct arena arena;
    struct rule *rules;
    size_t rule_count;

    /* The spec's `default`, which may be partial: bit i says that it fixes parameter i, to
     * default_config.index[i]. With variants, it fixes parameter 0 if it fixes a variant's own. */
    uint64_t default_params;
    struct config default_config;
    /* written_order[i][k], for k < total, is the index of the k-th value as the spec wrote them.
     * A default takes what it leaves open in this order, so that --param never changes it; only
     * the first written_count[i] are the spec's own. */
    const uint16_t *written_order[MAX_PARAMS];
    size_t written_count[MAX_PARAMS];

    uint64_t params_read; /* bit i: some expression of the spec reads parameter i */

    const char *shape_names[MAX_SHAPE_VARIABLES];
    size_t shape_name_count;
    struct variant *variants; /* one for each variant, or just one */
    size_t variant_count;
};

/* The functions of spec_kind. */
json_t *spec_identity(const struct problem *problem);
struct digest spec_space_digest(const struct problem *problem);
struct digest spec_verdict(const struct point *default_point);
json_t *spec_config_to_json(const struct problem *problem, const struct config *config);
MUST_USE bool spec_config_from_json(const struct problem *problem, const json_t *json, bool exact,
                                    struct config *out);

/* For kinds whose configs come as a table, where an empty value is a parameter that a row lacks. */
json_t *table_config_to_json(const struct problem *problem, const struct config *config);
void table_problem_release(struct problem *problem);

/* Sets `env` up for `point`, whose shape it borrows. */
void point_env(const struct point *point, struct expr_env *env);
