/* A Gaussian process that is fitted once and then only predicts. {0} predicts 0. */
#pragma once

#include "search/gp.h"

enum { REGRESSION_ROWS = 144 };

struct regression {
    struct gp *gp; /* its weights carry over from one fit to the next */
    float values[REGRESSION_ROWS];
    float mean, coefficients[GP_MAX_ROWS];
};

void regression_release(struct regression *regression);

/* Start, add rows, fit. Rows beyond REGRESSION_ROWS are ignored. */
void regression_start(struct regression *regression, const struct features *features);
void regression_add(struct regression *regression, const float *point, float value);
void regression_fit(struct regression *regression, int steps);

float regression_predict(const struct regression *regression, const float *point);
