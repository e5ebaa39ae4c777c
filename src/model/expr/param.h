/* A tuning parameter, and the values that a config chooses among. */
#pragma once

#include "model/expr/value.h"

enum param_use { USE_MACRO, USE_CONSTEXPR, USE_LAUNCH, USE_TEMPLATE, USE_VARIANT };

/* A problem with `variants` has a first parameter "variant" (USE_VARIANT), whose values are their
 * names. A parameter of one variant is inactive in the others. */
struct param {
    const char *name;
    enum param_use use;
    int variant; /* -1: active in all */
    struct value *values;
    const char **texts; /* as typed, which is what the compiler gets */
    size_t count;       /* the values that are searched, which come first */
    size_t total;       /* with those that --param left out; the default may use them */
};
