#include "search/regression.h"

void regression_release(struct regression *regression) {
    gp_free(regression->gp);
    *regression = (struct regression){0};
}

void regression_start(struct regression *regression, const struct features *features) {
    if (!regression->gp)
        regression->gp = gp_new(features, 0);
    regression->gp->count = 0;
}

void regression_add(struct regression *regression, const float *point, float value) {
    if (regression->gp->count == REGRESSION_ROWS)
        return;
    regression->values[regression->gp->count] = value;
    gp_add_row(regression->gp, point, 0);
}

void regression_fit(struct regression *regression, int steps) {
    struct gp_target target;
    gp_fit(regression->gp, regression->values, steps);
    gp_solve(regression->gp, regression->values, &target);
    gp_coefficients(regression->gp, &target, regression->coefficients);
    regression->mean = target.mean;
}

float regression_predict(const struct regression *regression, const float *point) {
    if (!regression->gp)
        return 0;
    return regression->mean + gp_predict(regression->gp, regression->coefficients, point);
}
